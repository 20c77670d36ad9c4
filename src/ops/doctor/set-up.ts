import { ledgerHealth } from '../../ledger/backlog.js';
import { sendOf } from '../../platform/config/config.js';
import type { Timing } from '../../platform/config/timing.js';
import { requireFitServer } from '../../platform/database/server.js';
import type { Deployment } from '../../platform/deployment.js';
import { PaidonceError } from '../../platform/errors.js';
import { createMailer } from '../../platform/mail/mailer.js';
import type { Check } from './check.js';
import { checkStripe, type StripeSetUp } from './stripe.js';
import { checkTemporal, type TemporalSetUp } from './temporal.js';

interface SetUp extends StripeSetUp, TemporalSetUp {
  deployment: Deployment;
  timing: Timing;
}

/** Checks each service that is configured. It sends no mail and writes nothing to Stripe. */
export async function checkSetUp(setUp: SetUp): Promise<Check[]> {
  const groups = await Promise.all([checkOwnServices(setUp), checkStripe(setUp), checkSmtp(setUp)]);
  return groups.flat();
}

async function checkOwnServices(setUp: SetUp): Promise<Check[]> {
  const name = 'database';
  try {
    const { major, encoding } = await requireFitServer(setUp.db);
    await setUp.deployment.read();
    const database: Check = {
      name,
      status: 'ok',
      detail: `PostgreSQL ${major} answers, in ${encoding}, and has every migration.`,
    };
    return [database, await checkLedger(setUp), ...(await checkTemporal(setUp))];
  } catch (error) {
    const detail = error instanceof PaidonceError ? error.message : `It cannot be used: ${setUp.describe(error)}`;
    const remedy = error instanceof PaidonceError ? undefined : 'Check DATABASE_URL, and that PostgreSQL is running.';
    return [
      { name, status: 'fail', detail, remedy },
      { name: 'temporal', status: 'warn', detail: "Not checked: the task queue's name is in the database." },
    ];
  }
}

async function checkLedger({ db, timing }: SetUp): Promise<Check> {
  const name = 'ledger';
  const { needingPerson, oldestSeconds, unfinished, findings } = await ledgerHealth(db);
  if (needingPerson > 0 || oldestSeconds * 1000 > timing.stuckMs) {
    const detail = `Unfinished events: ${unfinished}, the oldest for ${Math.round(oldestSeconds / 60)} min.`;
    return { name, status: 'warn', detail, remedy: '`paidonce events list --status pending` gives the causes.' };
  }
  if (findings.some((each) => each.urgency !== 'quiet')) {
    return { name, status: 'warn', detail: 'Findings are open.', remedy: 'Run `paidonce findings list`.' };
  }
  return { name, status: 'ok', detail: 'No event is stuck, and no finding needs a person.' };
}

async function checkSmtp({ settings, config, describe }: SetUp): Promise<Check[]> {
  const mailer = createMailer(settings.smtp, sendOf(config));
  if (!mailer) return [];
  const name = 'smtp';
  try {
    if (!(await mailer.verify()))
      return [
        { name: 'mail', status: 'ok', detail: "The config's mail.send is used. It is not tried, as that would send." },
      ];
    return [{ name, status: 'ok', detail: 'The server takes the connection and any login.' }];
  } catch (error) {
    return [{ name, status: 'fail', detail: describe(error) }];
  }
}
