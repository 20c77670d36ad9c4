import type { Settings } from '../../platform/config/settings.js';
import { dashboardUrl } from '../../platform/stripe/dashboard.js';
import { workflowUrl } from '../../platform/temporal/ui.js';
import type { ListedEvent } from './event-list.js';
import type { FoundOrder } from './history-queries.js';

/** Leads from stored rows to Stripe's Dashboard and the Temporal UI. */
export class Links {
  constructor(
    private readonly settings: Pick<Settings, 'temporal' | 'livemode'>,
    private readonly livemode = settings.livemode,
  ) {}

  inStripe(id: string | null, on?: { stripeAccount: string | null }): string | null {
    return id && dashboardUrl(id, { livemode: this.livemode, stripeAccount: on?.stripeAccount ?? null });
  }

  order(order: FoundOrder): string | null {
    return this.inStripe(order.paymentId ?? order.intentId ?? order.invoiceId ?? order.sessionId, order);
  }

  workflow({ workflowId, startedAt }: Pick<ListedEvent, 'workflowId' | 'startedAt'>): string | null {
    return startedAt && workflowUrl(workflowId, this.settings.temporal);
  }
}
