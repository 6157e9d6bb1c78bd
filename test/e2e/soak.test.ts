import { expect, test } from 'vitest';
import { soak, soakNeeds } from '../rig/soak.ts';
import { describeWith } from '../rig/suite.ts';

describeWith(soakNeeds, 'a minute of random faults', () => {
  test('brings no crash, no false page, no missed overlap and no leak', async () => {
    // No member regains the lead that fast, and so the stalls of a busy machine do not split the tenures.
    const result = await soak(60, 1, { max_gap: '1s' });
    expect(result).toMatchObject({ crashed: [], falsePages: [], missed: [] });
    expect(result.overlaps).toBeGreaterThan(6);
    expect(result.descriptors[2]).toBeLessThanOrEqual(result.descriptors[0] + 6);
    expect(result.mebibytes[2]).toBeLessThan(result.mebibytes[1] * 1.25);
  });
});
