import type { NextConfig } from 'next';

// paidonce needs no setting. These keep the example offline, and to its own folder.
export default {
  agentRules: false,
  experimental: { agentUpgrade: false },
  turbopack: { root: import.meta.dirname },
} satisfies NextConfig;
