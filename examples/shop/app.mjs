import { randomUUID } from 'node:crypto';
import express from 'express';
import { PaidonceError } from 'paidonce';
import { answerPage, changePage, guidePage, homePage, lockedPage, OFFERS, sorryPage } from './pages.mjs';

export function createApp(paidonce) {
  const app = express();
  // The webhook endpoint and the success page. They come before any body parser.
  app.use(paidonce.router);
  app.use(express.urlencoded(), signIn);
  const origin = (request) => `${request.protocol}://${request.host}`;

  app.get('/', async ({ accountId }, response) => response.send(homePage(await paidonce.billing(accountId))));

  app.post('/checkout', onSale, async (request, response) => {
    const { status, url, sessionId } = await paidonce.checkout(request.accountId, {
      price: request.body.key,
      successUrl: `${origin(request)}/success?session_id={CHECKOUT_SESSION_ID}`,
      cancelUrl: origin(request),
    });
    // Someone who owns it or subscribes already goes home, where they see that.
    response.redirect(303, url ?? (status === 'processing' && sessionId ? `/success?session_id=${sessionId}` : '/'));
  });

  // The subscription's id comes from the account, never from the browser.
  app.use('/plan', async (request, response, next) => {
    request.planId = (await paidonce.billing(request.accountId)).subscriptions[0]?.id;
    return request.planId ? next() : response.redirect(303, '/');
  });
  app.post('/plan/preview', onSale, async ({ planId, body: { key } }, response) => {
    response.send(changePage(key, await paidonce.subscriptions.preview(planId, { price: key })));
  });
  app.post('/plan/change', onSale, async ({ planId, body: { key, prorationDate } }, response) => {
    const { url } = await paidonce.subscriptions.change(planId, { price: key, prorationDate });
    response.redirect(303, url ?? '/');
  });
  for (const action of ['cancel', 'resume']) {
    app.post(`/plan/${action}`, async ({ planId }, response) => {
      await paidonce.subscriptions[action](planId);
      response.redirect(303, '/');
    });
  }
  app.post('/plan/portal', async (request, response) => {
    response.redirect(303, (await paidonce.portal(request.accountId, { returnUrl: origin(request) })).url);
  });

  app.get('/guide', async ({ accountId }, response) => {
    if (!(await paidonce.has(accountId, 'guide'))) return response.status(402).send(lockedPage());
    response.send(guidePage({ member: await paidonce.has(accountId, 'club') }));
  });

  app.post('/ask', async ({ accountId, body }, response) => {
    // The form carries the key, so sending it twice costs one credit.
    const { ok, balance } = await paidonce.credits.spend(accountId, 'questions', 1, { key: body?.question });
    return ok ? response.send(answerPage(balance)) : response.redirect(303, '/');
  });

  app.use((error, _request, response, _next) => {
    console.error(error instanceof PaidonceError ? error.message : error);
    response.status(error.code === 'conflict' ? 409 : 503).send(sorryPage());
  });
  return app;
}

function onSale(request, response, next) {
  return OFFERS.has(request.body?.key) ? next() : response.status(404).send(sorryPage());
}

/** Stands in for your own login: each browser is one account. */
function signIn(request, response, next) {
  request.accountId = /\bshop_account=([\da-f-]{36})/.exec(request.get('cookie'))?.[1] ?? randomUUID();
  response.cookie('shop_account', request.accountId, { httpOnly: true, sameSite: 'lax' });
  next();
}
