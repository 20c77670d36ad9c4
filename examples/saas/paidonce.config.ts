import { defineConfig } from 'paidonce/web';
import { PRICES } from '@/lib/prices';

export default defineConfig({
  catalog: {
    pro_monthly: { features: ['export'], credits: { headlines: 100 } },
    pack_20: { features: [], credits: { headlines: 20 } },
  },
  freeCredits: { headlines: 3 },
  brand: { name: 'Headliner', color: '#0f766e' },
  successUrl: '/billing',
  dev: { prices: PRICES },
});
