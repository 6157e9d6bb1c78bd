import { afterAll, beforeAll, describe } from 'vitest';
import { stopAll } from './processes.ts';

/**
 * A suite that needs real programs. They are fetched first. Where they cannot be had the suite is skipped with
 * the remedy, except in CI, where that is a failure. All that the suite started is stopped after it.
 */
export function describeWith(bundles, name, body) {
  const missing = bundles.filter((bundle) => !bundle.obtainable);
  const why = missing.map((bundle) => `needs ${bundle.label}: ${bundle.remedy}`).join('; ');
  const skip = missing.length > 0 && process.env.CI !== 'true';
  if (skip) console.warn(`Skipped "${name}", which ${why}`);
  describe.skipIf(skip)(name, () => {
    beforeAll(async () => {
      if (missing.length > 0) throw new Error(`"${name}" ${why}`);
      for (const bundle of bundles) await bundle.fetch();
    });
    afterAll(stopAll);
    body();
  });
}
