import type { Exchange } from '../../testbed/balancer.js';
import type { ApiClient } from './client.js';

export interface CreditAnswer {
  ok: boolean;
  balance: number;
}

/** One call to spend or hold. Several may share a key. */
export interface CreditUse {
  account: string;
  kind: 'spend' | 'hold';
  key: string;
  amount: number;
  answer?: CreditAnswer;
  /** What a hold came to, once its settlement has been accepted. */
  settledFor?: number;
  tries: Exchange[];
}

export interface TopUpTerms {
  below: number;
  price: string;
  maxPerMonth: number;
}

export interface AgreedTopUp extends TopUpTerms {
  account: string;
  email: string;
  cardIsGood: boolean;
  tries: Exchange[];
}

/** Spends and holds the shop's one credit, and notes what it asked and was told. */
export class Credits {
  readonly uses: CreditUse[] = [];
  readonly topUps: AgreedTopUp[] = [];

  constructor(private readonly client: ApiClient) {}

  spend(account: string, key: string, amount: number): Promise<CreditUse> {
    return this.use({ account, kind: 'spend', key, amount, tries: [] });
  }

  hold(account: string, key: string, amount: number, seconds: number): Promise<CreditUse> {
    return this.use({ account, kind: 'hold', key, amount, tries: [] }, seconds);
  }

  async settle(hold: CreditUse, amount: number): Promise<void> {
    const path = `${pathOf(hold.account)}/settle`;
    const reply = await this.client.call<CreditAnswer>({ method: 'POST', path, body: { key: hold.key, amount } });
    if (reply?.body.ok) hold.settledFor = amount;
  }

  async setTopUp(whose: Pick<AgreedTopUp, 'account' | 'email' | 'cardIsGood'>, terms: TopUpTerms): Promise<void> {
    const tries: Exchange[] = [];
    this.topUps.push({ ...whose, ...terms, tries });
    const path = `${pathOf(whose.account)}/auto-top-up`;
    await this.client.call({ method: 'PUT', path, body: terms, onTry: (each) => tries.push(each) });
  }

  async awaitBalance(account: string, atLeast: number): Promise<void> {
    await this.client.readUntil<{ balance: number }>(pathOf(account), ({ balance }) => balance >= atLeast);
  }

  private async use(use: CreditUse, seconds?: number): Promise<CreditUse> {
    const { account, kind, key, amount, tries } = use;
    this.uses.push(use);
    const reply = await this.client.call<CreditAnswer>({
      method: 'POST',
      path: `${pathOf(account)}/${kind}`,
      body: { key, amount, seconds },
      onTry: (each) => tries.push(each),
    });
    use.answer = reply?.body;
    return use;
  }
}

function pathOf(account: string): string {
  return `/api/accounts/${account}/credits/tokens`;
}
