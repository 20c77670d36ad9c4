import { defaultOwner, NO_OWNER, type Owner } from '../../ledger/owners.js';
import type { Config, Sale } from '../../platform/config/config.js';
import { askConfig } from '../../platform/config/config-calls.js';
import type { Sql, Transaction } from '../../platform/database/database.js';
import { prepared } from '../../platform/database/prepared.js';
import { sharedStatement } from '../../platform/database/shared-statement.js';
import { OwnerNotYetKnown } from '../../platform/errors.js';
import { WRITE_METADATA_KEY } from '../../platform/stripe/fields.js';
import { findWrite } from '../writes/write-table.js';
import { isStranger, type Match } from './catalog.js';
import { isOpenToResolving, ownerByAnswer, ownerByRules, type StoredOwner } from './owner.js';

export async function accountOfCustomer(sql: Sql, customerId: string): Promise<string | null> {
  const [row] = await sql.query<{ accountId: string }>(
    prepared('select account_id from paidonce.customers where id = $1'),
    [customerId],
  );
  return row?.accountId ?? null;
}

const LEARN = sharedStatement(
  () => `with asked as (select * from jsonb_to_recordset($1) as (place integer, id text, account_id text)),
    learned as (
      insert into paidonce.customers (id, account_id) select id, account_id from asked on conflict do nothing returning id)
  select place from asked join learned using (id)`,
);

/** The first account named for a customer stands. True if this was it. */
export async function learnCustomer(sql: Transaction, id: string, accountId: string): Promise<boolean> {
  return (await LEARN(sql, { id, accountId })).length > 0;
}

/** A Session that `checkout` had opened has moved with its account, although it still names the old one. */
async function ownerAfterMove(sql: Sql, { metadata }: Sale): Promise<(Owner & { movedFrom: string }) | undefined> {
  const { [WRITE_METADATA_KEY]: writeId, account_id: named } = metadata;
  const accountId = writeId && named && (await findWrite(sql, writeId))?.accountId;
  return accountId && accountId !== named ? { accountId, ownerSource: 'claimed', movedFrom: named } : undefined;
}

/** Whose a sale is, by the rules and the config. Throws while an owner that is `needed` is not known yet. */
export async function findOwner(
  sql: Sql,
  config: Config,
  sale: Sale,
  { match, stored, needed }: { match: Match; stored: StoredOwner | undefined; needed: boolean },
): Promise<Owner> {
  // A stranger's sale must not show up under one of our accounts.
  if (isStranger(config, sale.stripeAccount)) return NO_OWNER;
  const moved = stored ? undefined : await ownerAfterMove(sql, sale);
  if (moved) return moved;
  const { id, lines, metadata, clientReferenceId, customerId, customerMetadata, email, stripeAccount } = sale;
  const known = defaultOwner(sale).ownerSource === 'customer' ? await accountOfCustomer(sql, customerId ?? '') : null;
  const byRules = ownerByRules(sale, known, stored);
  if (!config.resolveAccount || !isOpenToResolving(match, byRules)) return byRules;

  const asked = { id, lines, metadata, clientReferenceId, customerId, customerMetadata, email, stripeAccount };
  const answer = await askConfig('resolveAccount', () =>
    config.resolveAccount?.({ ...asked, defaultAccountId: byRules.accountId }),
  );
  const owner = ownerByAnswer(answer, byRules, stored);
  if (!owner && needed) throw new OwnerNotYetKnown(asked);
  return owner ?? NO_OWNER;
}
