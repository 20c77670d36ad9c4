import Link from 'next/link';
import { redirect } from 'next/navigation';
import { headlineOf } from '@/lib/headline';
import { paidonce } from '@/lib/paidonce';
import { requireUser } from '@/lib/session';

async function write(formId: string, form: FormData) {
  'use server';
  const headline = headlineOf(String(form.get('text')));
  // The same form with the same text costs one credit, however often it is sent.
  const key = `${formId} ${headline}`.slice(0, 200);
  const { ok } = await paidonce.credits.spend((await requireUser()).id, 'headlines', 1, { key });
  redirect(ok ? `/write?${new URLSearchParams({ headline })}` : '/write');
}

export default async function Write({ searchParams }: { searchParams: Promise<{ headline?: string }> }) {
  const left = await paidonce.credits.balance((await requireUser()).id, 'headlines');
  const { headline } = await searchParams;
  return (
    <form action={write.bind(null, crypto.randomUUID())}>
      <h1>Write</h1>
      {headline && <blockquote>{headline}</blockquote>}
      <label>
        Your text <textarea name="text" rows={4} required />
      </label>
      <button type="submit" disabled={left < 1}>
        Make a headline
      </button>
      <p>
        Headlines left: {left}. <Link href="/">Get more</Link>
      </p>
    </form>
  );
}
