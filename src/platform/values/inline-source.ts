import { createHash } from 'node:crypto';

/** How a content security policy names one inline script or style sheet. */
export function hashSource(inline: string): string {
  return `'sha256-${createHash('sha256').update(inline).digest('base64')}'`;
}
