import { createHash } from 'node:crypto';

// Every key and id that must be the same on each try. They are made of business ids, never a run id or random value.

export function digest(text: string): string {
  return createHash('sha256').update(text).digest('hex').slice(0, 24);
}

/** The same for equal values, in whatever order their keys were written. */
export function digestOfValue(value: unknown): string {
  const sorted = (_key: string, item: unknown): unknown =>
    item && typeof item === 'object' && !Array.isArray(item)
      ? Object.fromEntries(Object.entries(item).sort(([first], [second]) => (first < second ? -1 : 1)))
      : item;
  return digest(JSON.stringify(value, sorted));
}

/** For a row of `stripe_writes`, which is committed before it is sent. */
export function writeKey(writeId: string): string {
  return `write:${writeId}`;
}

/** With no deployment, it is the key of an order that 0.1.0 registered. */
export function createIntentKey(
  deploymentId: string | null,
  orderId: string,
  version: number,
  spentKeys: number,
): string {
  return `pi:create:${deploymentId ? `${deploymentId}/` : ''}${orderId}:${version}${spentKeys ? `/${spentKeys}` : ''}`;
}

/** For the one call of an attempt that can move money. */
export function attemptKey(call: 'confirm' | 'capture', intentId: string, attemptNumber: number): string {
  return `pi:${call}:${intentId}:${attemptNumber}`;
}

/** The ledger and workflow id of work that paidonce sets itself. Workflow ids are shared by a whole namespace. */
export function jobId(deploymentId: string, kind: string, ...parts: (string | number)[]): string {
  return [kind, ...parts, deploymentId].join('-');
}

/** A balance's row is part of it, since an account that has been merged into another starts counting again. */
export function topUpOrderId(accountId: string, credit: string, rowId: number, number: number): string {
  return `top-up-${digestOfValue([accountId, credit, rowId])}-${number}`;
}

export function effectKey(name: string, ...ids: (string | number)[]): string {
  return [name, ...ids].join(':');
}

/** An effect's key as the outside world sees it: a hook's idempotency key, and the local part of a `Message-ID`. */
export function outsideKey(deploymentId: string, key: string): string {
  return `paidonce-${digest(`${deploymentId}:${key}`)}`;
}

/** An account as Temporal may see it. Search attributes are never encrypted, so an address is hashed. */
export function accountTag(accountId: string): string {
  return accountId.startsWith('email:') || accountId.includes('@') ? `email:${digest(accountId)}` : accountId;
}
