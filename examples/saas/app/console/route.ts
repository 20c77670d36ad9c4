import { paidonce } from '@/lib/paidonce';
import { supportOperator } from '@/lib/session';

export const GET = paidonce.console({ authorize: supportOperator });
export const POST = GET;
