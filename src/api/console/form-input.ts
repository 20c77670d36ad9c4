import { MAX_QUANTITY } from '../../ops/support/access-calls.js';
import { futureTime } from '../../ops/support/requests.js';
import type { IsoTime } from '../../platform/public-types.js';
import { checkInput, invalidInput, parsedAs, whole } from '../../platform/values/input.js';
import { fromMajorUnits } from '../../platform/values/money.js';
import { checkText } from '../../platform/values/plain-text.js';
import { parseTime } from '../../platform/values/time-input.js';

/** What a link or form has sent. Each reader names the field in its error as the operator saw it. */
export class FormInput {
  constructor(readonly params: URLSearchParams) {}

  optional(name: string): string | undefined {
    const text = this.params.get(name)?.trim();
    return text ? checkText(text, `The ${name}`) : undefined;
  }

  text(name: string): string {
    return checkText(this.params.get(name) ?? '', `The ${name}`);
  }

  number(name: string): number {
    const text = this.text(name);
    return checkInput(whole(MAX_QUANTITY, 'a whole number'), /^\d+$/.test(text) ? Number(text) : text, `The ${name}`);
  }

  /** Typed as people write money, and given in minor units. */
  money(name: string, currency: string): number {
    const minor = fromMajorUnits(this.text(name), currency);
    if (!minor)
      throw invalidInput(
        `The ${name}`,
        `must be a number of ${currency.toUpperCase()} above zero, with no separator between thousands`,
      );
    return minor;
  }

  /** The end of the day named in `until`, in UTC. */
  end(): IsoTime | undefined {
    const day = this.optional('until');
    if (day && !/^\d{4}-\d\d-\d\d$/.test(day)) throw invalidInput('The last day', 'must be a date, such as 2027-03-01');
    const end = day ? parsedAs('The last day', () => parseTime(`${day}T23:59:59`, new Date())) : undefined;
    return futureTime(end, 'The last day') ?? undefined;
  }
}
