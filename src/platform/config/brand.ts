import { httpUrl, oneLine } from '../values/text.js';
import type { Brand } from './mail-options.js';

/** A dark slate that suits any shop. */
const DEFAULT_COLOR = '#1f2937';
/** The relative luminance above which black text has more contrast than white (WCAG 2). */
const LIGHT_BACKGROUND = 0.179;

/** A brand whose colours are safe in a style sheet and whose links are safe to follow. Text still needs escaping. */
export interface BrandLook {
  name: string | null;
  color: string;
  /** Black or white, whichever reads better on `color`. */
  textOnColor: string;
  logoUrl: string | null;
  url: string | null;
  support: { address: string; url: string } | null;
}

export function lookOf(brand: Brand = {}): BrandLook {
  const color = sixDigitHex(brand.color ?? '') ?? DEFAULT_COLOR;
  const address = oneLine(brand.supportEmail ?? '');
  return {
    name: oneLine(brand.name ?? '') || null,
    color,
    textOnColor: luminance(color) > LIGHT_BACKGROUND ? '#000000' : '#ffffff',
    logoUrl: httpUrl(brand.logoUrl),
    url: httpUrl(brand.url),
    support: address ? { address, url: `mailto:${encodeURIComponent(address).replace('%40', '@')}` } : null,
  };
}

function sixDigitHex(color: string): string | null {
  const digits = /^#?([\da-f]{3}|[\da-f]{6})$/i.exec(color.trim())?.[1];
  if (!digits) return null;
  return `#${digits.length === 3 ? digits.replace(/./g, '$&$&') : digits}`;
}

function luminance(color: string): number {
  const linear = (offset: number): number => {
    const channel = Number.parseInt(color.slice(offset, offset + 2), 16) / 255;
    return channel <= 0.04045 ? channel / 12.92 : ((channel + 0.055) / 1.055) ** 2.4;
  };
  return 0.2126 * linear(1) + 0.7152 * linear(3) + 0.0722 * linear(5);
}
