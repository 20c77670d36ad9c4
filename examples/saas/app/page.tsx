import Link from 'next/link';
import { dollars, PRICES } from '@/lib/prices';
import { buy } from './actions';

export default function Pricing() {
  return (
    <>
      <h1>A headline for every text</h1>
      <div className="cards">
        <section>
          <h2>Free</h2>
          <p className="price">{dollars(0)}</p>
          <p>3 headlines a month.</p>
          <Link href="/write">Start writing</Link>
        </section>
        <form action={buy.bind(null, 'pro_monthly')}>
          <h2>{PRICES.pro_monthly.name}</h2>
          <p className="price">{dollars(PRICES.pro_monthly.amount)} a month</p>
          <p>100 headlines a month, and export.</p>
          <button type="submit">Subscribe</button>
        </form>
        <form action={buy.bind(null, 'pack_20')}>
          <h2>{PRICES.pack_20.name}</h2>
          <p className="price">{dollars(PRICES.pack_20.amount)} once</p>
          <p>They never expire.</p>
          <button type="submit">Buy a pack</button>
        </form>
      </div>
    </>
  );
}
