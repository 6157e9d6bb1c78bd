import { expect, test } from 'vitest';
import { inOwnNetwork } from '../rig/own-network.ts';
import { soakNeeds } from '../rig/soak.ts';
import { describeWith } from '../rig/suite.ts';

describeWith(soakNeeds, 'a minute of random faults', () => {
  test('brings no crash, no false page, no missed overlap and no leak', async () => {
    const result = await inOwnNetwork('soak.ts', 'soak', 60, 1);
    expect(result).toMatchObject({ crashed: [], falsePages: [], missed: [], unpaged: [] });
    expect(result.overlaps).toBeGreaterThan(6);
    // Sockets to the sick targets come and go.
    for (const [first, , last] of result.descriptors) expect(last).toBeLessThanOrEqual(first + 10);
    for (const [, middle, last] of result.mebibytes) expect(last).toBeLessThan(middle * 1.25);
  });
});
