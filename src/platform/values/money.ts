// Stripe's own table. Intl's differs for COP, HUF, IDR, ISK, PKR, UGX and more, which would be a 100-fold error.
const ZERO_DECIMAL = new Set('bif clp djf gnf jpy kmf krw mga pyg rwf vnd vuv xaf xof xpf'.split(' '));
const THREE_DECIMAL = new Set('bhd jod kwd omr tnd'.split(' '));
/** Stripe counts these in hundredths, but they have no coins below one, so people expect no decimals. */
const SHOWN_WHOLE = new Set(['isk', 'ugx']);

/** Fixed, so that a mail does not depend on the locale of the machine that sends it. */
export const DEFAULT_LOCALE = 'en-US';

const THREE_LETTERS = /^[a-z]{3}$/i;
const ISO_CODES = new Set(Intl.supportedValuesOf('currency'));

/** Building a formatter costs some fifty times more than using it. */
const formatters = new Map<string, Intl.NumberFormat>();

/** Whether this is an ISO 4217 code, in either case. Stripe decides whether an account may use it. */
export function isCurrency(code: string): boolean {
  return THREE_LETTERS.test(code) && ISO_CODES.has(code.toUpperCase());
}

/** How many digits of an amount from Stripe come after the decimal point. */
function decimalsOf(currency: string): number {
  const code = currency.toLowerCase();
  if (ZERO_DECIMAL.has(code)) return 0;
  return THREE_DECIMAL.has(code) ? 3 : 2;
}

/** An exact, signed, plain number for machines: `-1234.50`. */
export function toMajorUnits(minor: number, currency: string): string {
  if (!Number.isSafeInteger(minor)) {
    throw new RangeError(`An amount must be a whole number of minor units, such as 1999 for 19.99, not ${minor}.`);
  }
  const decimals = decimalsOf(currency);
  if (decimals === 0) return String(minor);
  const digits = String(Math.abs(minor)).padStart(decimals + 1, '0');
  return `${minor < 0 ? '-' : ''}${digits.slice(0, -decimals)}.${digits.slice(-decimals)}`;
}

/** Reads `19.99` or `19,99` as minor units. Null for anything else, and for more decimals than the currency has. */
export function fromMajorUnits(text: string, currency: string): number | null {
  const decimals = decimalsOf(currency);
  const [, whole, fraction = ''] = /^(\d{1,12})(?:[.,](\d+))?$/.exec(text.trim()) ?? [];
  return whole && fraction.length <= decimals ? Number(whole + fraction.padEnd(decimals, '0')) : null;
}

/** An amount for people: `$1,234.50`, `¥1,000`. */
export function formatMoney(minor: number, currency: string, locale: string = DEFAULT_LOCALE): string {
  const major = toMajorUnits(minor, currency);
  // Intl refuses codes such as the stablecoin "usdc".
  if (!THREE_LETTERS.test(currency)) return `${major} ${currency.toUpperCase()}`;
  return formatterFor(currency.toLowerCase(), locale).format(major as Intl.StringNumericLiteral);
}

function formatterFor(currency: string, locale: string): Intl.NumberFormat {
  const key = `${currency} ${locale}`;
  let formatter = formatters.get(key);
  if (!formatter) {
    formatter = new Intl.NumberFormat(locale, {
      style: 'currency',
      currency,
      minimumFractionDigits: decimalsOf(currency),
      maximumFractionDigits: decimalsOf(currency),
      trailingZeroDisplay: SHOWN_WHOLE.has(currency) ? 'stripIfInteger' : 'auto',
    });
    formatters.set(key, formatter);
  }
  return formatter;
}
