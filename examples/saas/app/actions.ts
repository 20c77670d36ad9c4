'use server';
import { redirect } from 'next/navigation';
import { paidonce } from '@/lib/paidonce';
import { requireUser, siteUrl } from '@/lib/session';

export async function buy(price: string) {
  const { id, email } = await requireUser();
  const successUrl = await siteUrl('/success?session_id={CHECKOUT_SESSION_ID}');
  const { url } = await paidonce.checkout(id, { price, email, successUrl, cancelUrl: await siteUrl('/') });
  redirect(url ?? '/billing');
}

export async function openPortal() {
  const { url } = await paidonce.portal((await requireUser()).id, { returnUrl: await siteUrl('/billing') });
  redirect(url);
}
