import Link from 'next/link';
import type { ReactNode } from 'react';
import { currentUser, supportOperator } from '@/lib/session';
import './style.css';

export const metadata = { title: 'Headliner', icons: 'data:,' };

export default async function Layout({ children }: { children: ReactNode }) {
  const user = await currentUser();
  return (
    <html lang="en">
      <body>
        <nav>
          <strong>Headliner</strong>
          <Link href="/">Pricing</Link>
          <Link href="/write">Write</Link>
          <Link href="/export">Export</Link>
          <Link href="/billing">Billing</Link>
          {(await supportOperator()) && <a href="/console">Console</a>}
          <Link href="/sign-in">{user?.email ?? 'Sign in'}</Link>
        </nav>
        <main>{children}</main>
      </body>
    </html>
  );
}
