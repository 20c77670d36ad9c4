import { defineConfig } from 'paidonce';

export default defineConfig({
  // By lookup key, which stays the same from test mode to live mode.
  catalog: {
    field_guide: { features: ['guide'] },
    club_monthly: { features: ['guide', 'club'] },
    patron_monthly: { features: ['guide', 'club', 'patron'] },
    ten_questions: { credits: { questions: 10 } },
  },
  brand: { name: 'Moss & Fern', color: '#166534' },
  successUrl: '/guide',
  hooks: {
    // Retried until it succeeds. A real one would pass the key on to the warehouse's API.
    orderPaid({ order, idempotencyKey }) {
      console.log(`Posting a packet of spores to ${order.email} (${idempotencyKey})`);
    },
  },
});
