// A stand-in for your own login. It believes any address, so it works only beside the simulated Stripe.
import 'server-only';
import { createHash } from 'node:crypto';
import { cookies, headers } from 'next/headers';
import { redirect } from 'next/navigation';

export const SUPPORT_ADDRESS = 'support@example.com';

export interface User {
  id: string;
  email: string;
}

export async function currentUser(): Promise<User | null> {
  const email = (await cookies()).get('email')?.value;
  if (!email) return null;
  if (!process.env.STRIPE_API_URL) throw new Error('Replace lib/session.ts with a real login before using Stripe.');
  return { id: `user_${createHash('sha256').update(email).digest('hex').slice(0, 8)}`, email };
}

export async function requireUser(): Promise<User> {
  return (await currentUser()) ?? redirect('/sign-in');
}

/** Who may use the support console, and for what. */
export async function supportOperator() {
  const user = await currentUser();
  return user?.email === SUPPORT_ADDRESS ? { name: user.email, rights: 'money' as const } : null;
}

/** A full address on this site. For server actions, whose origin Next.js has checked. */
export async function siteUrl(path: string): Promise<string> {
  return `${(await headers()).get('origin')}${path}`;
}
