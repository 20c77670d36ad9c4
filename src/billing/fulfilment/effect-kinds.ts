import type { EffectKind } from '../../ledger/effects/effect.js';
import { type HookParts, hookCalls } from '../../ledger/effects/hooks.js';
import type { Mailer } from '../../platform/mail/mailer.js';
import { type MailParts, mails } from '../mails/send.js';
import { intentCancellations } from '../orders/intent.js';

/** Every kind of effect, by the name that it is stored under. A new one needs a line here, and nothing else. */
export function effectKinds(parts: MailParts & HookParts, mailer: Mailer | undefined): Record<string, EffectKind> {
  return {
    mail: mails(parts, mailer),
    hook: hookCalls(parts),
    cancel_intent: intentCancellations(parts.stripe),
  };
}
