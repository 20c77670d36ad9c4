import { cookies } from 'next/headers';
import { redirect } from 'next/navigation';
import { SUPPORT_ADDRESS } from '@/lib/session';

async function signIn(form: FormData) {
  'use server';
  (await cookies()).set('email', String(form.get('email')).toLowerCase(), { httpOnly: true, sameSite: 'lax' });
  redirect('/');
}

export default function SignIn() {
  return (
    <form action={signIn}>
      <h1>Sign in</h1>
      <p>This example believes any address. {SUPPORT_ADDRESS} also gets the support console.</p>
      <label>
        Email <input name="email" type="email" required />
      </label>
      <button type="submit">Sign in</button>
    </form>
  );
}
