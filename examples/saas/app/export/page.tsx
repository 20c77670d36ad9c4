import Link from 'next/link';
import { paidonce } from '@/lib/paidonce';
import { requireUser } from '@/lib/session';

export default async function Export() {
  const allowed = await paidonce.has((await requireUser()).id, 'export');
  return (
    <>
      <h1>Export</h1>
      {allowed ? (
        <p>You have Pro, so this page is yours.</p>
      ) : (
        <p>
          Export comes with Pro. <Link href="/">See the prices</Link>
        </p>
      )}
    </>
  );
}
