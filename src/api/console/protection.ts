import { z } from 'zod';
import type { Right } from '../../platform/config/console-options.js';
import { PaidonceError } from '../../platform/errors.js';
import { hashSource } from '../../platform/values/inline-source.js';
import { oneLine, shorten } from '../../platform/values/text.js';
import { STYLE } from './pages/style.js';

const RIGHTS = ['read', 'support', 'money'] as const;
const MAX_NAME_LENGTH = 200;

/** On every reply. The pages have no script at all, and load nothing. */
export const HEADERS = {
  'Content-Security-Policy': [
    "default-src 'none'",
    `style-src ${hashSource(STYLE)}`,
    'img-src data:',
    "form-action 'self'",
    "base-uri 'none'",
    "frame-ancestors 'none'",
  ].join('; '),
  'Cache-Control': 'no-store',
  // Addresses hold account ids, which Stripe and Temporal need not see. With no-referrer, forms would lose their Origin.
  'Referrer-Policy': 'same-origin',
  'Cross-Origin-Opener-Policy': 'same-origin',
  'Cross-Origin-Resource-Policy': 'same-origin',
  'X-Content-Type-Options': 'nosniff',
  'X-Frame-Options': 'DENY',
  'X-Robots-Tag': 'noindex',
};

/** A request that is not allowed, with the words for whoever sent it. */
export class Forbidden extends Error {}

/** An operator with the highest of their rights. */
export interface Viewer {
  name: string;
  right: Right;
}

const operator = z.object({
  name: z.string().transform(oneLine).pipe(z.string().min(1)),
  rights: z.union([z.enum(RIGHTS), z.array(z.enum(RIGHTS))]),
});

/** Anything but a well-formed operator with a right is refused, `true` included. */
export function viewerOf(authorized: unknown): Viewer {
  const { data } = operator.safeParse(authorized);
  if (authorized && !data) {
    throw new PaidonceError(
      'invalid_config',
      "authorize must return { name, rights: 'read', 'support' or 'money' }, a Response, or null.",
    );
  }
  const right = RIGHTS.findLast((each) => [data?.rights].flat().includes(each));
  if (!data || !right) throw new Forbidden('You are not signed in as someone who may use this console.');
  return { name: shorten(data.name, MAX_NAME_LENGTH), right };
}

export function may({ right }: Viewer, needed: Right): boolean {
  return RIGHTS.indexOf(right) >= RIGHTS.indexOf(needed);
}

export function requireRight(viewer: Viewer, needed: Right): void {
  if (!may(viewer, needed)) throw new Forbidden(`This needs the “${needed}” right, and you have “${viewer.right}”.`);
}

/** A browser says where a form came from, and no page can make it lie. A request that does not say is refused. */
export function requireOwnForm({ headers, url }: Request): void {
  const site = headers.get('sec-fetch-site');
  // Browsers send that header only over HTTPS and to this machine. "none" is the operator's own doing, such as a reload.
  const origin = URL.parse(headers.get('origin') ?? '')?.host;
  const hosts = [headers.get('host') ?? new URL(url).host, headers.get('x-forwarded-host')];
  if (site ? site === 'same-origin' || site === 'none' : origin && hosts.includes(origin)) return;
  throw new Forbidden('This form was not sent from the console itself, so nothing was done.');
}
