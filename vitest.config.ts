import { defineConfig } from 'vitest/config';

const project = (name: string, timeout: number, maxWorkers: number, groupOrder: number) => ({
  test: {
    name,
    include: [`test/${name}/**/*.test.ts`],
    testTimeout: timeout,
    // A hook may have to download a server first.
    hookTimeout: 600_000,
    maxWorkers,
    sequence: { groupOrder },
    expect: { poll: { timeout: timeout / 2, interval: 100 } },
  },
});

export default defineConfig({
  test: {
    globalSetup: 'test/rig/build.ts',
    // Tests with servers mostly wait, so more of them run at once than there are cores.
    projects: [project('unit', 60_000, 2, 0), project('integration', 180_000, 4, 1), project('e2e', 360_000, 3, 2)],
  },
});
