import { readFileSync } from 'node:fs';
import { expect } from 'vitest';
import { parse } from 'yaml';
import { startDaemon } from './daemon.ts';
import { until as eventually } from './processes.ts';

/** The first store of `docs/examples/<file>`, with `changes` laid over it. */
export function exampleStore(file, changes = {}) {
  const [store] = parse(readFileSync(new URL(`../../docs/examples/${file}`, import.meta.url), 'utf8'), {
    merge: true,
  }).ttl;
  return {
    ...store,
    ...changes,
    canary: 'canary' in changes ? changes.canary && { ...store.canary, ...changes.canary } : store.canary,
  };
}

/** Starts the built daemon on one entry of `ttl`, and adds the checks that every kind needs. */
export async function watchStore(store, options = {}) {
  const config = { ttl: [{ interval: '500ms', timeout: '5s', ...store }] };
  const daemon = await startDaemon(config, options);
  const names = (store.members ?? []).map(({ name }) => name);

  /** `skewwatch_ttl_<name>` of one member. */
  const metric = (name, member, labels = {}) => daemon.value(`skewwatch_ttl_${name}`, { member, ...labels });

  async function until(condition) {
    try {
      return await daemon.until(async () => condition(await daemon.metrics()), options.patience ?? 80_000);
    } catch (error) {
      const { text } = await daemon.metrics();
      throw new Error(`${error.message}\n${text.match(/^skewwatch_(ttl|probe_failures).*$/gm)?.join('\n')}`);
    }
  }

  /** Waits until `count` more canaries have given an observed skew on each of the members. */
  async function canaries(count = 1, members = names) {
    const done = (metrics, member) => metrics.value('skewwatch_ttl_canaries_total', { member }) ?? 0;
    const before = await daemon.metrics();
    await until((metrics) => members.every((member) => done(metrics, member) >= done(before, member) + count));
  }

  async function expectNoViolation() {
    const counts = (await daemon.metrics()).all('skewwatch_ttl_violations_total');
    expect(counts.length).toBeGreaterThan(0);
    expect(counts.filter(({ value }) => value > 0)).toEqual([]);
  }

  return {
    ...daemon,
    config,
    metric,
    canaries,
    expectNoViolation,

    /** Canaries end on every member, the contract is met, and nothing was ever counted against it. */
    async expectHealthy(members = names) {
      await canaries(2, members);
      for (const member of members)
        await until((metrics) => metrics.value('skewwatch_ttl_verdict', { member, verdict: 'met' }));
      await expectNoViolation();
    },

    /** Waits until each given skew, `predicted` or `observed`, is measured to `within` seconds. */
    async expectSkew(member, { within = 0.1, ...skews }) {
      for (const [measurement, seconds] of Object.entries(skews)) {
        await until(
          (metrics) =>
            Math.abs(metrics.value(`skewwatch_ttl_${measurement}_skew_seconds`, { member }) - seconds) <= within,
        );
      }
    },

    /** Waits for a violation, `early` or `late`, that a canary has proven. */
    expectViolation: (member, direction) =>
      until((metrics) => metrics.value('skewwatch_ttl_violations_total', { member, direction }) > 0),

    expectAbove: (name, member, least) =>
      until((metrics) => metrics.value(`skewwatch_ttl_${name}`, { member }) > least),

    expectInconclusive: (member, reason) =>
      until((metrics) => metrics.value('skewwatch_ttl_inconclusive_total', { member, reason }) > 0),

    /** Waits until a probe (`ttl_role`, `ttl_clock`, `ttl_write`, `ttl_read`, `ttl_cleanup`) has failed for that reason. */
    expectFailure: (member, probe, reason) =>
      until((metrics) =>
        metrics.value('skewwatch_probe_failures_total', { probe, target: `${store.name}/${member}`, reason }),
      ),

    /** No probe was ever refused: the privileges are enough. Timeouts are left out, since a busy machine causes them. */
    async expectNothingRefused() {
      const failures = (await daemon.metrics()).all('skewwatch_probe_failures_total');
      expect(failures.filter(({ labels }) => !['timeout', 'reset'].includes(labels.reason))).toEqual([]);
    },

    /**
     * Runs `move`, which puts another server behind the member's address. The canaries in flight end as
     * inconclusive, the change of clock is no step, and measuring goes on.
     */
    async expectQuietMove(member, move) {
      await canaries(1, [member]);
      await move();
      await this.expectInconclusive(member, 'new_identity');
      await canaries(1, [member]);
      await expectNoViolation();
      expect(
        (await daemon.metrics()).all('skewwatch_ttl_member_clock_steps_total').filter(({ value }) => value > 0),
      ).toEqual([]);
    },

    /** Kills the daemon amid its canaries, starts another and stops it. `count` tells how many records are stored. */
    async expectNoLeftovers(count) {
      await daemon.until(async () => (await count()) > 0);
      await daemon.stop('SIGKILL');
      const successor = await watchStore(store, options);
      await successor.canaries();
      expect(await successor.stop('SIGTERM')).toBe(0);
      await eventually(async () => (await count()) === 0);
    },
  };
}
