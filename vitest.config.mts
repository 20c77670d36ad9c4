import { resolve } from 'node:path';
import { defineConfig } from 'vitest/config';

// Generous, because a busy two-core machine is no reason to fail.
const TIMEOUT_MS = 60_000;
const WITHOUT_SERVICES = ['test/unit/**/*.test.ts', 'test/simulator*.test.ts'];

export default defineConfig({
  test: {
    // Tests mostly wait, so there are more workers than a small machine has cores.
    maxWorkers: 4,
    // Loading the SDKs anew for each file would take a quarter of the time.
    isolate: false,
    // Tests run concurrently, so one's start must not wipe the calls that another has recorded.
    clearMocks: false,
    // Tests start the command many times, and this takes about a quarter off the loading of its libraries.
    env: { NODE_COMPILE_CACHE: resolve('node_modules/.cache/node') },
    testTimeout: TIMEOUT_MS,
    hookTimeout: TIMEOUT_MS,
    expect: { poll: { timeout: TIMEOUT_MS / 2 } },
    projects: [
      { extends: true, test: { name: 'unit', include: WITHOUT_SERVICES } },
      {
        extends: true,
        test: {
          name: 'integration',
          include: ['test/**/*.test.ts'],
          exclude: WITHOUT_SERVICES,
          globalSetup: 'test/support/global-setup.ts',
          setupFiles: 'test/support/workflows-in-thread.ts',
        },
      },
    ],
  },
});
