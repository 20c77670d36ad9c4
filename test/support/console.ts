import express from 'express';
import { creditShop } from './credits.js';

const CONSOLE_PATH = '/back office/help';

/** A shop whose console is under a prefix, behind a body parser and a login that trusts the header `x-staff: name right`. */
export async function consoleShop(config = {}, options = {}) {
  const login = (request, _response, next) => {
    const [name, rights] = request.get('x-staff')?.split(' ') ?? [];
    request.user = name && { name, rights };
    next();
  };
  const app = (paidonce) =>
    express()
      .use(paidonce.router, express.urlencoded(), login)
      .use(encodeURI(CONSOLE_PATH), paidonce.console({ authorize: (_request, { user }) => user }).router);
  const shop = await creditShop(
    { brand: { name: 'Moss & Fern' }, ...config },
    { app, env: { TEMPORAL_UI_URL: 'https://temporal.example' }, ...options },
  );
  const consoleUrl = shop.url + encodeURI(CONSOLE_PATH);
  return {
    ...shop,
    consoleUrl,
    get: (query: object, staff = 'sam money') =>
      fetch(`${consoleUrl}?${new URLSearchParams({ ...query })}`, {
        headers: { 'x-staff': staff },
        redirect: 'manual',
      }),
    post: (form: object, staff = 'sam money', headers: object = { 'sec-fetch-site': 'same-origin' }) =>
      fetch(consoleUrl, {
        method: 'POST',
        body: new URLSearchParams({ ...form }),
        headers: { 'x-staff': staff, ...headers },
        redirect: 'manual',
      }),
    actionsOf: (account: string) =>
      shop.query('select action, actor, reason from paidonce.manual_actions where account_id = $1 order by id', [
        account,
      ]),
  };
}

export type ConsoleShop = Awaited<ReturnType<typeof consoleShop>>;
