import { expect, test } from 'vitest';
import { counter, gauge, NO_LABELS, Samples } from '../../src/core/metric.ts';
import { expose } from '../../src/metrics/exposition.ts';

const claim = gauge('claim', ['member'], 'A claim.');
const runs = counter('runs_total', [], 'Runs.');

test('each scrape has its own values and series, and a name stays text', async () => {
  const [plain, odd] = [{ member: 'a' }, { member: 'x"} 0\n\\' }];
  const first = new Samples();
  first.add(claim, plain, true);
  first.add(claim, odd, 0);
  first.add(runs, NO_LABELS, 10);
  const header = '# HELP claim A claim.\n# TYPE claim gauge\n';
  const oddSeries = String.raw`claim{member="x\"} 0\n\\"}`;
  expect(await expose(first)).toBe(
    `${header}claim{member="a"} 1\n${oddSeries} 0\n# HELP runs_total Runs.\n# TYPE runs_total counter\nruns_total 10\n`,
  );

  const second = new Samples();
  second.add(claim, plain, undefined);
  second.add(claim, odd, -2.5e-7);
  expect(await expose(second)).toBe(`${header}${oddSeries} -2.5e-7\n`);
});
