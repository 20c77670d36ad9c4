/** What must not happen, for the rules that more than one file names. */
export const RULES = {
  lost: 'acknowledged events lost or unfinished',
  chargedTwice: 'orders charged twice, or a wrong amount',
  notCharged: 'accepted charges never made',
  triedUnasked: 'cards tried more often than the app asked',
  secondIntent: 'second intents while Stripe knew the key',
  wrongOrder: 'orders missing, doubled or in a wrong state',
  wrongAccess: 'accounts with wrong access',
  missingMail: 'receipts or refund mails missing',
  extraMail: 'mails not owed, or repeated under a new Message-ID',
  repeatedMail: "mails repeated outside promise 4's window",
  hookTwice: 'transactional hooks run twice, or not owed',
  hookMissing: 'transactional hooks not run',
  refused: 'deliveries refused with API and database up',
  paidTwice: 'things paid for twice in Checkout',
  wrongSpend: 'spends lost, doubled or never accepted',
};
