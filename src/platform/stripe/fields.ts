import { oneLine, shorten } from '../values/text.js';

/** Stripe's limit on an id. It also keeps a hint within what an index and a search attribute can hold. */
const MAX_ID_LENGTH = 255;
const ID = /^[\x21-\x7e]+$/;

export type Fields = Record<string, unknown>;

/** The id in a field that Stripe may or may not have expanded. */
export function idOf(value: unknown): string | null {
  const id = textOf(isFields(value) ? value.id : value);
  return id && ID.test(id) ? id : null;
}

export function textOf(value: unknown): string | null {
  return typeof value === 'string' && value !== '' && value.length <= MAX_ID_LENGTH ? value : null;
}

export function isFields(value: unknown): value is Fields {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

export function fields(value: unknown): Fields {
  return isFields(value) ? value : {};
}

/** The metadata key by which a payment or Session names a registered order. */
export const ORDER_METADATA_KEY = 'paidonce_order';

/** The metadata key by which an object names the deployment that it belongs to. */
export const DEPLOYMENT_METADATA_KEY = 'paidonce_deployment';

/** The metadata key by which an object names the stored write that made it. */
export const WRITE_METADATA_KEY = 'paidonce_write';

/** The deployment that an object's mark names, unless that is this one. An unmarked object is ours. */
export function otherDeployment(mark: string | undefined, ownId: string): string | null {
  const named = mark?.trim();
  return named && named !== ownId ? shorten(oneLine(named), MAX_ID_LENGTH) : null;
}
