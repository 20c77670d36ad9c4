import { createHash, timingSafeEqual } from 'node:crypto';

/** Hashes are of one length, so the comparison takes the same time whatever was sent. */
export function isSameSecret(sent: string | null | undefined, secret: string): boolean {
  const hash = (text: string): Buffer => createHash('sha256').update(text).digest();
  return timingSafeEqual(hash(sent ?? ''), hash(secret));
}
