// A user's program, which check-package.mjs compiles and runs beside the installed package.
import { deepStrictEqual, rejects } from 'node:assert';
import { createPaidonce, defineConfig, type Entitlement, PaidonceError } from 'paidonce';
import { type Shop, startShop } from 'paidonce/testing';
import * as web from 'paidonce/web';

const amountsPaid: number[] = [];
const config = defineConfig({
  catalog: { price_pro: { features: ['pro'] } },
  hooks: { orderPaid: ({ order }) => amountsPaid.push(order.amount) },
});

// @ts-expect-error The types are real ones, and not `any`.
defineConfig({ catalog: { price_pro: { feature: ['pro'] } } });

async function buyOnce(shop: Shop): Promise<void> {
  await shop.deliver(shop.stripe.buy({ price: 'price_pro', amount: 500, account: 'user_1' }), { times: 2 });
  const paidonce = createPaidonce(config, { env: shop.env });
  const entitlements: Entitlement[] = await paidonce.entitlements('user_1');
  // @ts-expect-error An account id is text.
  await rejects(shop.paidonce.has(1, 'pro'), PaidonceError);
  await paidonce.close();
  const light: web.Paidonce = web.createPaidonce(config, { env: shop.env });
  deepStrictEqual(await light.billing('user_1').finally(light.close), await shop.paidonce.billing('user_1'));
  // @ts-expect-error It has no worker.
  deepStrictEqual(light.startWorker, undefined);
  deepStrictEqual(entitlements, [{ feature: 'pro', quantity: 1, expiresAt: null }]);
  deepStrictEqual([amountsPaid, shop.inbox.received().length], [[500], 1]);
}

void startShop(config).then((shop) => buyOnce(shop).finally(shop.stop));
