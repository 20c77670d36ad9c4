import type { Settings } from './config/settings.js';
import { keepEarliest } from './database/checkpoints.js';
import { LONG_QUERY_MS, type Sql } from './database/database.js';
import { type DeploymentRow, readDeployment } from './database/migrations.js';
import { PaidonceError } from './errors.js';
import type { IsoTime } from './public-types.js';
import { DEPLOYMENT_METADATA_KEY } from './stripe/fields.js';

/** One installation of paidonce: a database, and the mode of its Stripe key. */
export class Deployment {
  private row: DeploymentRow | undefined;
  private earliestFulfilFrom: IsoTime | undefined;

  constructor(
    private readonly db: Sql,
    private readonly settings: Pick<Settings, 'livemode' | 'deploymentId'>,
    private readonly configuredFulfilFrom: IsoTime | null,
  ) {}

  get livemode(): boolean {
    return this.settings.livemode;
  }

  /** Also checks the schema, until that has succeeded once. */
  async read(): Promise<DeploymentRow> {
    this.row ??= await this.underAskedId(await readDeployment(this.db));
    return this.row;
  }

  /** Scopes the task queue, Schedules and outside keys, so that staging cannot take production's work. */
  async id(): Promise<string> {
    return (await this.read()).id;
  }

  async fulfilFrom(): Promise<IsoTime> {
    return this.configuredFulfilFrom ?? (await this.read()).createdAt;
  }

  /**
   * `fulfilFrom` as it was when credits first counted from it. Moving it on afterwards, as after a restore, must not
   * take away the credits that were bought before.
   */
  async firstFulfilFrom(): Promise<IsoTime> {
    const name = `credits from:${this.livemode ? 'live' : 'test'}`;
    this.earliestFulfilFrom ??= await keepEarliest(this.db, name, await this.fulfilFrom());
    return this.earliestFulfilFrom ?? this.fulfilFrom();
  }

  /** Until `fulfilFrom`, paidonce only watches. `what` is the thing that would move money. */
  async refuseInShadowRun(what: string): Promise<void> {
    const fulfilFrom = await this.fulfilFrom();
    if (new Date().toISOString() < fulfilFrom)
      throw new PaidonceError('conflict', `${what} cannot move money before fulfilFrom (${fulfilFrom}).`);
  }

  // Objects in Stripe that name the present id would become another deployment's, so it changes only while none does.
  private async underAskedId(row: DeploymentRow): Promise<DeploymentRow> {
    const { deploymentId: id = row.id } = this.settings;
    if (id === row.id) return row;
    const renamed = await this.db.query(
      `update paidonce.deployment set id = $1
       where id = $1 or not exists (select from paidonce.orders where names_deployment and intent_id is not null)
         and not exists (select from paidonce.stripe_writes)
         and not exists (select from paidonce.orders where metadata ->> $2 = deployment.id)
         and not exists (select from paidonce.subscriptions where metadata ->> $2 = deployment.id)
       returning true`,
      [id, DEPLOYMENT_METADATA_KEY],
      LONG_QUERY_MS,
    );
    if (renamed.length > 0) return { ...row, id };
    throw new PaidonceError(
      'invalid_config',
      `PAIDONCE_DEPLOYMENT is ${id}, but this database has taken payments as ${row.id}. Remove it, or check DATABASE_URL.`,
    );
  }
}
