import { expect, test } from 'vitest';
import { nemesisNeeds, runNemesis } from '../rig/nemesis.ts';
import { describeWith } from '../rig/suite.ts';

describeWith(nemesisNeeds, 'the nemesis run', () => {
  function expectSafe(run) {
    expect(run).toMatchObject({ staleWrites: 0, crashes: [] });
    expect(run.acquisitions).toBeGreaterThan(10);
    expect(run.writes).toBeGreaterThan(run.acquisitions);
    expect(run.refusedWrites).toBeGreaterThan(0);
  }

  test.concurrent('with faults on the holders alone, no stale write commits and no overlap is proven', async () => {
    const run = await runNemesis({ handovers: 10, seed: 1 });
    expectSafe(run);
    expect(run.tenuresSeen).toBeGreaterThan(5);
    expect(run.provenOverlaps).toBe(0);
  });

  test.concurrent("with the database's clock stepped too, no stale write commits", async () => {
    expectSafe(await runNemesis({ handovers: 10, seed: 2, stepDatabase: true }));
  });

  test.concurrent('a wall-clock lease commits stale writes, and skewwatch proves its overlaps', async () => {
    const run = await runNemesis({ kind: 'wall-clock', handovers: 10, seed: 1 });
    expect(run.staleWrites).toBeGreaterThan(0);
    expect(run.provenOverlaps).toBeGreaterThan(0);
  });
});
