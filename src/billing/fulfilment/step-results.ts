import type { EventEffects } from '../../ledger/effects/outcome.js';

// What passes between the workflow and its activities, and so stands in workflow history: ids and amounts, never personal data.

/** How an event's outcome begins where its sale is another deployment's. Reconciliation goes by it. */
export const LEFT_TO_DEPLOYMENT = 'left to the deployment';

export interface EventRef {
  eventId: string;
}

/** A row that the charge step wrote, for the entitlement step to work from. */
export interface Recorded {
  kind: 'order' | 'subscription';
  id: string;
  customerId: string | null;
}

export interface SalesRecorded {
  recorded: Recorded[];
  /** What happened, where the rows do not tell it. */
  note?: string;
  /** The sale is another product's or another deployment's, so no hook runs for it. */
  ignored?: boolean;
}

export type Charged = EventRef & SalesRecorded;

export interface Entitled extends EventEffects {
  accountTag: string | null;
}
