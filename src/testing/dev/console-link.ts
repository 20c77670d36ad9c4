import { randomBytes } from 'node:crypto';
import { CONSOLE_PATH } from '../../api/router.js';
import { isSameSecret } from '../../api/same-secret.js';
import type { ConsoleOptions } from '../../platform/config/console-options.js';

/** A tunnel or proxy that leads to dev's port adds one of these. */
const FORWARDED = ['forwarded', 'x-forwarded-for', 'x-forwarded-host'];

/**
 * Lets in whoever has the link, with every right. The server listens only on loopback, and this also refuses another
 * host's name and anything forwarded. The secret is new at each start, and moves from the address into a cookie.
 */
export function consoleLink(origin: string): ConsoleOptions & { url: string } {
  const secret = randomBytes(16).toString('hex');
  const { host, port } = new URL(origin);
  // Cookies know no ports, and two folders may each run a dev.
  const cookie = `paidonce_console_${port}`;
  return {
    url: `${origin}${CONSOLE_PATH}?secret=${secret}`,
    authorize: ({ url, headers }) => {
      if (headers.get('host') !== host || FORWARDED.some((name) => headers.has(name))) return null;
      if (isSameSecret(new URL(url).searchParams.get('secret'), secret)) {
        const kept = `${cookie}=${secret}; Path=${CONSOLE_PATH}; HttpOnly; SameSite=Lax`;
        return new Response(null, {
          status: 303,
          headers: { Location: CONSOLE_PATH, 'Set-Cookie': kept, 'Cache-Control': 'no-store' },
        });
      }
      const sent = new RegExp(`(?:^|; )${cookie}=(\\w+)`).exec(headers.get('cookie') ?? '')?.[1];
      return isSameSecret(sent, secret) && { name: 'developer', rights: 'money' };
    },
  };
}
