import type { BilledSubscription } from 'paidonce/web';
import { paidonce } from '@/lib/paidonce';
import { dollars } from '@/lib/prices';
import { requireUser } from '@/lib/session';
import { openPortal } from '../actions';

const day = (time: string) => new Date(time).toLocaleDateString('en-US', { dateStyle: 'medium' });

export default async function Billing() {
  const { id } = await requireUser();
  const { subscriptions, orders } = await paidonce.billing(id);
  const left = await paidonce.credits.balance(id, 'headlines');
  return (
    <>
      <h1>Billing</h1>
      {subscriptions.map((subscription) => (
        <Plan key={subscription.id} {...subscription} />
      ))}
      {subscriptions.length === 0 && <p>You are on the free plan.</p>}
      <p>Headlines left: {left}.</p>
      {orders.length > 0 && (
        <form action={openPortal}>
          <table>
            <caption>Payments</caption>
            <tbody>
              {orders.map((order) => (
                <tr key={order.id}>
                  <td>{order.paidAt && day(order.paidAt)}</td>
                  <td>{order.lines.map((line) => line.description).join(', ')}</td>
                  <td>{dollars(order.amount)}</td>
                  <td>{order.status}</td>
                </tr>
              ))}
            </tbody>
          </table>
          <button type="submit">Change card or cancel</button>
        </form>
      )}
    </>
  );
}

function Plan({ lines, renewsAt, endsAt, unpaidInvoice }: BilledSubscription) {
  return (
    <p>
      You are on {lines[0]?.description}.{' '}
      {endsAt ? `It ends on ${day(endsAt)}.` : renewsAt && `It renews on ${day(renewsAt)}.`}{' '}
      {unpaidInvoice?.payUrl && <a href={unpaidInvoice.payUrl}>A payment has failed. Pay it now.</a>}
    </p>
  );
}
