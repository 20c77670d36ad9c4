export default {
  catalog: { price_pack: { credits: { tokens: 100_000_000 } }, price_plan: { credits: { tokens: 1_000 } } },
};
