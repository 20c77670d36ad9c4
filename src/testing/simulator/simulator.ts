import type { Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import type Stripe from 'stripe';
import { BillingActions } from './billing-actions.js';
import { Delivery, type DeliveryOptions, type EndpointOptions, signatureHeader } from './delivery.js';
import { Api } from './http/api.js';
import { type Fault, type FaultOptions, Faults, type Hold, type HoldOptions } from './http/faults.js';
import { listen } from './http/server.js';
import type { Counters, LoggedRequest } from './http/traffic.js';
import { adoptEvents } from './model/adopt.js';
import type { AdoptOptions, Placement, SimulatorOptions } from './options.js';
import { restoreState, saveState } from './saved-state.js';
import { idOf, type Kind, type Objects, type Ref } from './state/objects.js';
import { Random } from './state/random.js';
import { type MoneyTaken, type WithEvents, World } from './state/world.js';

/** An event, the result of an action, or a list of either. */
export type Deliverable = Stripe.Event | { events: readonly Stripe.Event[] } | readonly Deliverable[];

/** For an event that a test makes up itself. */
export interface EmitOptions extends Placement {
  previousAttributes?: object;
  /** Fields of the event to set, such as `livemode` or `api_version`. */
  overrides?: Partial<Stripe.EventBase>;
}

function eventsOf(what: Deliverable): readonly Stripe.Event[] {
  if ('events' in what) return what.events;
  return 'id' in what ? [what] : what.flatMap(eventsOf);
}

/** A stateful stand-in for Stripe, on loopback. The actions are in the classes that it extends. */
export class Simulator extends BillingActions {
  readonly secretKey: string;
  readonly webhookSecret: string;
  private readonly delivery: Delivery;
  private readonly faults: Faults;
  private readonly api: Api;
  private server?: Server;

  private constructor(options: SimulatorOptions) {
    super(new World(options));
    const secrets = new Random('secrets', options.seed);
    this.secretKey = options.secretKey ?? `sk_${this.world.mode}_${secrets.token(32)}`;
    this.webhookSecret = options.webhookSecret ?? `whsec_${secrets.token(32)}`;
    this.delivery = new Delivery(new Random('delivery', options.seed), this.webhookSecret);
    this.faults = new Faults(new Random('faults', options.seed));
    this.api = new Api(this.world, this.delivery, this.faults, this.secretKey);
    this.world.onEvents = (events) => this.delivery.offer(events);
  }

  static async start(options: SimulatorOptions): Promise<Simulator> {
    const simulator = new Simulator(options);
    const { world, api, delivery } = simulator;
    simulator.server = await listen({ world, api, delivery, beforeRequest: options.beforeRequest }, options.port ?? 0);
    world.url = `http://127.0.0.1:${(simulator.server.address() as AddressInfo).port}`;
    return simulator;
  }

  /** Where the API listens, such as `http://127.0.0.1:4242`. */
  get url(): string {
    return this.world.url;
  }

  /** Points the SDK here: `new Stripe(simulator.secretKey, simulator.clientOptions)`. */
  get clientOptions(): { host: string; port: number; protocol: 'http' } {
    const { hostname, port } = new URL(this.url);
    return { host: hostname, port: Number(port), protocol: 'http' };
  }

  /** The id of the platform's own account. */
  get accountId(): string {
    return this.world.accountId;
  }

  /** Gives the id of another account of the organisation, for `connectedAccount`. Its events come, and the key cannot read it. */
  addSiblingAccount(): string {
    const id = `acct_${this.world.random.token(16)}`;
    this.world.siblings.add(id);
    return id;
  }

  /** Lets the key read a connected account that has sold nothing yet. */
  addConnectedAccount(id: string): void {
    this.world.storeOf(id);
  }

  /** Stops the server and all deliveries. */
  async close(): Promise<void> {
    const closed = new Promise((resolve) => this.server?.close(resolve));
    this.server?.closeAllConnections();
    await Promise.all([closed, this.delivery.close()]);
    this.faults.clear();
  }

  /** Makes an event of any type about any object, and changes nothing else. */
  emit(type: string, object: object, options: EmitOptions = {}): WithEvents<{ event: Stripe.Event }> {
    const owner = [...this.world.stores.values()].find((store) => store.entries.has((object as { id: string }).id));
    const { events } = this.create({ connectedAccount: owner?.account, ...options }, () =>
      this.world.emit(type, object, options.previousAttributes, options.overrides),
    );
    return { event: events[0] as Stripe.Event, events };
  }

  /** Makes the objects of one or many recorded or hand-typed events exist, in today's shape. It sends nothing. */
  adopt(events: object | string | readonly (object | string)[], defaults: AdoptOptions = {}): void {
    adoptEvents(this.world, [events].flat(), defaults);
  }

  /** Makes an object a 404. */
  remove(object: Ref): void {
    this.world.storeHolding(object).remove(object);
  }

  /** Sets fields of an object that no action sets, with no event. */
  patch<K extends Kind>(kind: K, object: Ref, changes: Partial<Objects[K]>): Objects[K] {
    return this.world.storeHolding(object).update(this.get(kind, object), changes);
  }

  /** An object's present state, whichever account owns it. */
  get<K extends Kind>(kind: K, object: Ref): Objects[K] {
    return this.world.storeHolding(object).get(kind, object);
  }

  /** Every object of a kind in one account, by default the platform's, oldest first. */
  all<K extends Kind>(kind: K, connectedAccount?: string): Objects[K][] {
    return this.world.storeOf(connectedAccount).list(kind);
  }

  /** All the lines of a Session, however many. */
  lineItems(session: Ref): Stripe.LineItem[] {
    return this.world.storeHolding(session).notes(session).sessionLines ?? [];
  }

  /** All objects, the clock, idempotency keys and what was delivered, as JSON. Secrets, endpoints and faults are left out. */
  exportState(): string {
    return saveState(this.world, this.delivery, this.api.keys);
  }

  /** Replaces the state with an exported one. */
  importState(json: string): void {
    restoreState(json, this.world, this.delivery, this.api.keys);
  }

  /** Adds a webhook endpoint, or replaces the one of the same name. */
  setEndpoint(options: EndpointOptions): void {
    this.delivery.setEndpoint(options, this.world.now());
  }

  /** Signs and POSTs events, by default all not yet sent or dropped. Resolves to the statuses; 0 is no answer. */
  deliver(events: Deliverable = this.undelivered(), options: DeliveryOptions = {}): Promise<number[]> {
    return this.delivery.send(eventsOf(events), options);
  }

  /** From now on sends each new event by itself, until it is acknowledged; `false` stops that. */
  autoDeliver(options: DeliveryOptions | false = {}): void {
    this.delivery.automatic = options || undefined;
  }

  /** Resolves once no delivery is in flight or waiting for its retry. */
  idle(): Promise<void> {
    return this.delivery.idle();
  }

  /** The events that have been neither sent nor dropped. */
  undelivered(): Stripe.Event[] {
    return [...this.delivery.unsent.values()];
  }

  /** Gives up on events, by default all that are undelivered. The Events API still lists them. */
  drop(events: Deliverable = this.undelivered()): void {
    for (const event of eventsOf(events)) this.delivery.unsent.delete(idOf(event));
  }

  /** The ids of the events that got a 2xx. A thin twin has an id of its own. */
  get acknowledged(): ReadonlySet<string> {
    return this.delivery.acknowledged;
  }

  /** The `Stripe-Signature` header for a body, at real time unless `timestamp` gives Unix seconds. */
  sign(
    payload: string | Buffer,
    { secret = this.webhookSecret, timestamp }: { secret?: string; timestamp?: number } = {},
  ): string {
    return signatureHeader(payload, secret, timestamp);
  }

  /** Makes matching API requests go wrong. */
  fail(options: FaultOptions): Fault {
    return this.faults.add(options);
  }

  /** Stops the next matching request, before or after its work, until it is released. */
  hold(options: HoldOptions): Hold {
    return this.faults.hold(options);
  }

  /** Delays every API request by so many milliseconds. */
  setLatency(milliseconds: number, { perRow = 0 }: { perRow?: number } = {}): void {
    this.faults.latencyMs = milliseconds;
    this.faults.latencyPerRowMs = perRow;
  }

  /** Answers 429 to requests beyond so many in any one second, in all or to one endpoint. */
  setRateLimit(requestsPerSecond: number, { perEndpoint = Infinity }: { perEndpoint?: number } = {}): void {
    this.faults.requestsPerEndpoint = perEndpoint;
    this.faults.requestsPerSecond = requestsPerSecond;
  }

  /** Ends all faults, holds, latency and the rate limit. */
  clearFaults(): void {
    this.faults.clear();
  }

  /** Forgets every idempotency key, as Stripe may after 24 hours. */
  forgetIdempotencyKeys(): void {
    this.api.keys.uses.clear();
  }

  /** The latest API requests, at least 50,000 of them, oldest first. */
  get requests(): readonly LoggedRequest[] {
    return this.api.traffic.log;
  }

  /** How many API requests have arrived. */
  get counters(): Counters {
    return { ...this.api.traffic.counters };
  }

  /** Zeroes the counters and empties the request log. */
  resetCounters(): void {
    this.api.traffic.reset();
  }

  /** The money collected for the order that `metadata.paidonce_order` names. */
  moneyTaken(orderId: string): MoneyTaken {
    return this.world.moneyTaken.get(orderId) ?? { charges: 0, amount: 0, confirms: 0 };
  }

  /** The same for every order. */
  get moneyTakenByOrder(): ReadonlyMap<string, MoneyTaken> {
    return this.world.moneyTaken;
  }
}
