import { randomBytes } from 'node:crypto';
import { styleText } from 'node:util';
import { neededEventTypes } from '../../ledger/routing.js';
import { DEV_FOLDER, ENV_FILE } from './folder.js';
import type { Stack } from './stack.js';

const heading = (text: string): string => `\n${styleText('bold', text)}`;

/** The links, and what to try next. */
export function welcome(
  { url, webhookUrl, runsApp, consoleUrl, servers, variables, simulation, engine }: Stack,
  command: string,
): string {
  const secret = variables.STRIPE_WEBHOOK_SECRET ?? '';
  const toTry = simulation
    ? [
        heading('Sign an event and send it twice, in another terminal:'),
        curlTwice(webhookUrl, secret),
        heading('Play a refund, a dispute or a subscription, in this folder:'),
        `${command} trigger refund`,
        `${command} trigger   ${styleText('dim', '# lists them all')}`,
      ]
    : [heading("Forward Stripe's events, in another terminal:"), listenCommand(webhookUrl, engine.hooks.keys())];
  const toJoin = [
    heading('Run your own app on these services:'),
    `(. ${DEV_FOLDER}/${ENV_FILE} && npm run dev)   ${styleText('dim', '# or any other command')}`,
  ];
  const { origin } = new URL(webhookUrl);
  return [
    ...toTry,
    ...(runsApp ? [] : toJoin),
    heading('paidonce is running. Ctrl-C stops it.'),
    ...(origin === url ? [] : [`  App        ${origin}`]),
    `  Console    ${consoleUrl}`,
    `  Mail       ${servers.mailpitUrl}`,
    `  Workflows  ${servers.temporalUiUrl}`,
    `  Webhook    ${webhookUrl}`,
    // Only the simulator's secret is shown: Stripe's is the user's own, and opens more than this machine.
    ...(simulation ? [`  Secret     ${secret}`] : []),
    '',
  ].join('\n');
}

// Stripe's CLI forwards nothing unless it is told which events. Every version of it knows this flag.
function listenCommand(webhookUrl: string, hookNames: Iterable<string>): string {
  return `stripe listen --forward-to ${webhookUrl} --events ${neededEventTypes(hookNames).join(',')}`;
}

function curlTwice(webhookUrl: string, secret: string): string {
  const tag = randomBytes(3).toString('hex');
  return [
    `BODY='{"id":"evt_${tag}","type":"checkout.session.completed","data":{"object":{`,
    `  "id":"cs_${tag}","payment_status":"paid","amount_total":2000,"currency":"usd",`,
    `  "client_reference_id":"user_${tag}","customer_details":{"email":"me@example.com"}}}}'`,
    `T=$(date +%s); SECRET=${secret}`,
    `SIG=$(printf %s "$T.$BODY" | openssl dgst -sha256 -hmac $SECRET | sed 's/.* //')`,
    `for i in 1 2; do curl -sS ${webhookUrl} -d "$BODY" \\`,
    `  -H "Stripe-Signature: t=$T,v1=$SIG" -w '%{http_code}\\n'; done`,
  ].join('\n');
}
