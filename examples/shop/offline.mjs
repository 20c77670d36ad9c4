// The shop on a simulated Stripe and throw-away local servers.
import { startShop } from 'paidonce/testing';
import { createApp } from './app.mjs';
import config from './paidonce.config.mjs';

let app;
const shop = await startShop(config, { app: () => (request, response, next) => app(request, response, next) });
app = createApp(shop.paidonce);

shop.stripe.addPrice({ lookupKey: 'field_guide', description: 'The field guide', amount: 1900 });
shop.stripe.addPrice({ lookupKey: 'club_monthly', description: 'The club', amount: 500, interval: 'month' });
shop.stripe.addPrice({ lookupKey: 'patron_monthly', description: 'Patron', amount: 1200, interval: 'month' });
shop.stripe.addPrice({ lookupKey: 'ten_questions', description: 'Ten questions', amount: 300 });
shop.stripe.autoDeliver({ times: 2, shuffle: true });
shop.inbox.onMail(({ kind, to }) => console.log(`Mail to ${to}: ${kind}`));

console.log(`The shop is open at ${shop.url}. Ctrl-C closes it.`);
