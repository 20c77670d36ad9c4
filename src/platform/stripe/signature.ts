import { stripeSdk } from './sdk.js';

/** Stripe's own default. */
export const SIGNATURE_TOLERANCE_SECONDS = 300;
/** To the SDK, a tolerance of 0 means "do not check the age". */
const ANY_AGE = 0;

export type SignatureFault =
  { cause: 'missing_signature' | 'wrong_secret' } | { cause: 'clock_skew'; skewSeconds: number };

/** Null where one of the secrets signed these bytes lately. */
export function signatureFault(body: Uint8Array, header: string | undefined, secrets: string[]): SignatureFault | null {
  if (!header) return { cause: 'missing_signature' };
  if (secrets.some((secret) => verifies(body, header, secret, SIGNATURE_TOLERANCE_SECONDS))) return null;
  if (!secrets.some((secret) => verifies(body, header, secret, ANY_AGE))) return { cause: 'wrong_secret' };
  const signedAt = Number(/(?:^|,)t=(\d+)/.exec(header)?.[1]);
  return { cause: 'clock_skew', skewSeconds: Math.round(Date.now() / 1000 - signedAt) };
}

function verifies(body: Uint8Array, header: string, secret: string, tolerance: number): boolean {
  try {
    return stripeSdk().webhooks.signature?.verifyHeader(body, header, secret, tolerance) === true;
  } catch {
    // The SDK's error can hold the payload and part of the secret, so it goes nowhere.
    return false;
  }
}
