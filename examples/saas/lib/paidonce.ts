import { createPaidonce } from 'paidonce/web';
import config from '@/paidonce.config';

export const paidonce = createPaidonce(config);
