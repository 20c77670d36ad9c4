import { paidonce } from '@/lib/paidonce';

export const GET = paidonce.successPage;
