// The usual way to fulfil a Checkout with Temporal: verify, await the workflow's start, then three regular activities.
// Run it with paidonce's environment variables: node --require tsx/cjs bench/textbook/main.ts [--only api|worker]
import { connect } from 'node:net';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { Client, Connection, WorkflowExecutionAlreadyStartedError } from '@temporalio/client';
import { DefaultLogger, NativeConnection, Runtime, Worker } from '@temporalio/worker';
import { createTransport, type Transporter } from 'nodemailer';
import PQueue from 'p-queue';
import { Pool } from 'pg';
import { SENDS_AT_ONCE } from '../../src/platform/mail/mailer.js';
import { DATABASE_CONNECTIONS, serveWebhook, stripeClient, variable } from '../support/baseline.js';
import { bundleOf } from '../support/bundle.js';
import { createActivities, type Paced, SCHEMA } from './activities.js';

const address = variable('TEMPORAL_ADDRESS');
const namespace = process.env.TEMPORAL_NAMESPACE ?? 'default';
const taskQueue = process.env.TEMPORAL_TASK_QUEUE ?? 'textbook';
const stripe = stripeClient();
/** One under what Stripe allows an endpoint. */
const PACED_RPS = 24;

function startApi(): void {
  const client = new Client({ connection: Connection.lazy({ address }), namespace });
  const secret = variable('STRIPE_WEBHOOK_SECRET');
  serveWebhook(async (body, signature) => {
    const event = stripe.webhooks.constructEvent(body, signature, secret);
    const isRenewal = event.type === 'invoice.paid' && event.data.object.billing_reason === 'subscription_cycle';
    if (event.type !== 'checkout.session.completed' && !isRenewal) return;
    try {
      await client.workflow.start('fulfilSale', {
        taskQueue,
        workflowId: event.id,
        workflowIdReusePolicy: 'REJECT_DUPLICATE',
        args: [event.data.object.id],
      });
    } catch (error) {
      if (!(error instanceof WorkflowExecutionAlreadyStartedError)) throw error;
    }
  });
}

function pooledMail(): Transporter {
  const { hostname: host, port } = new URL(variable('SMTP_URL'));
  // Without noDelay, each mail waits 40 ms for a delayed acknowledgement.
  const getSocket = (_options: unknown, done: (error: Error | null, options?: object) => void): void => {
    const connection = connect({ host, port: Number(port), noDelay: true }).once('error', done);
    connection.once('connect', () => done(null, { connection: connection.off('error', done) }));
  };
  const pooling = { pool: true, maxConnections: SENDS_AT_ONCE, maxMessages: Number.POSITIVE_INFINITY } as const;
  return createTransport({ host, port: Number(port), ...pooling, getSocket }, { from: variable('MAIL_FROM') });
}

/** Spaces the calls to Stripe evenly, which keeps just under its limit. A run that lifts the limit sets the variable. */
function pacer(): Paced {
  const queue = new PQueue({ intervalCap: 1, interval: 1000 / PACED_RPS });
  return process.env.STRIPE_MAX_RPS ? (call) => call() : (call) => queue.add(call);
}

async function createWorker(): Promise<Worker> {
  const pool = new Pool({ connectionString: variable('DATABASE_URL'), max: DATABASE_CONNECTIONS });
  pool.on('error', (error) => console.error(error.message));
  await pool.query(SCHEMA);
  Runtime.install({ logger: new DefaultLogger('WARN') });
  return Worker.create({
    connection: await NativeConnection.connect({ address }),
    namespace,
    taskQueue,
    workflowBundle: bundleOf(join(__dirname, 'workflows.ts')),
    activities: createActivities(stripe, pool, pooledMail(), pacer()),
  });
}

async function main(): Promise<void> {
  const { only } = parseArgs({ options: { only: { type: 'string' } } }).values;
  const worker = only === 'api' ? undefined : await createWorker();
  if (only !== 'worker') startApi();
  if (!worker) return;
  await worker.run();
  process.exit(0);
}

void main();
