import { beforeAll, describe, expect, test } from 'vitest';
import { prometheus } from '../rig/prometheus.ts';
import { evaluateRules } from '../rig/promtool.ts';
import { describeWith } from '../rig/suite.ts';
import { scrapedSeries } from '../rig/world.ts';
import { mustPage, mustStaySilent, T } from './proof-cases.ts';

const INTERVAL = 15;
const FIRING = 'ALERTS{alertname="MultipleLeaders",alertstate="firing"}';

/** Every case is an election of its own in one run of promtool. */
function evaluate(cases, until, queries, alerts = []) {
  const options = { until, interval: INTERVAL, grid: 5 };
  const series = Object.entries(cases).flatMap(([name, world]) => scrapedSeries(name, world, options).series);
  return evaluateRules('leader', { series, ...options, queries: queries.map((query) => [until, query]), alerts });
}

const valueFor = (samples, name) => samples.find((sample) => sample.labels.election === name)?.value;

describeWith([prometheus], 'the proof in the rules', () => {
  describe('pages for', () => {
    const until = 2700;
    let firstFired;
    let lastFired;
    let lengths;
    let pages;
    beforeAll(async () => {
      const firedAt = `timestamp(${FIRING})[${until}s:${INTERVAL}s]`;
      const queries = [
        `min_over_time(${firedAt})`,
        `max_over_time(${firedAt})`,
        'max_over_time(skewwatch:proven_overlap_seconds[1d])',
      ];
      const result = await evaluate(mustPage, until, queries, [[600, 'MultipleLeaders']]);
      [firstFired, lastFired, lengths] = result.samples;
      [pages] = result.alerts;
    });
    const pageOf = (name) => pages.find((page) => page.labels.election === name);

    test.each(Object.entries(mustPage))('%s', (name, { overlap, seenBy = T + 1 }) => {
      expect(valueFor(firstFired, name)).toBeGreaterThan(T - INTERVAL);
      // The scrape that brings the evidence, and the evaluation after it.
      expect(valueFor(firstFired, name)).toBeLessThanOrEqual(seenBy + 2 * INTERVAL);
      expect(valueFor(lengths, name)).toBeLessThanOrEqual(overlap);
      const held = valueFor(lastFired, name) - valueFor(firstFired, name);
      if (overlap === Number.POSITIVE_INFINITY) expect(valueFor(lastFired, name)).toBe(until);
      else expect(held >= 870 && held <= 960, `held for ${held} s`).toBe(true);
    });

    test('with the members, the stale one, the length and the state', () => {
      expect(pageOf('the lease incident').description).toMatch(
        /^In election the lease incident, members a, b led at once for at least [5-9]\d\d(\.\d+)?ms\. The stale one is a\. It is over\./,
      );
      expect(pageOf('a third claimant').description).toMatch(/members a, b, c led .* It is still going on\./);
    });

    test('naming the member that claimed first as the stale one, even when a gap has split its tenure', () => {
      expect(pages.length).toBe(Object.keys(mustPage).length - 1);
      expect(pages.filter((page) => page.stale_member !== 'a').map((page) => page.labels.election)).toEqual([]);
    });

    test('with no label that changes', () => {
      expect(Object.keys(pageOf('a lasting split with replica labels').labels).sort()).toEqual([
        'alertname',
        'election',
        'severity',
      ]);
    });
  });

  describe('stays silent, for twice the longest window in the rules, through', () => {
    let fired;
    let compared;
    let possible;
    beforeAll(async () => {
      const ever = (series) => `count by (election) (count_over_time(${series}[1d]))`;
      const queries = [FIRING, 'skewwatch:contest_end_timestamp_seconds', 'skewwatch:possible_overlap_seconds'].map(
        ever,
      );
      [fired, compared, possible] = (await evaluate(mustStaySilent, 2 * 65 * 60, queries)).samples;
    });

    test.each(Object.keys(mustStaySilent))('%s', (name) => {
      expect(valueFor(fired, name)).toBeUndefined();
      if (!name.includes('two clusters'))
        expect(valueFor(compared, name), 'the tenures were compared').toBeGreaterThan(0);
    });

    test('an unproven overlap, which shows as possible', () => {
      expect(valueFor(possible, 'a handover with a zero gap')).toBeGreaterThan(0);
    });
  });
});
