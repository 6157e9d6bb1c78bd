import { expect } from 'vitest';
import { startDaemon } from './daemon.ts';
import { startPrometheus } from './prometheus.ts';

const SHORT_WAITS = { no_leader_for: 2, leader_unreachable_for: 2, superseded_for: 0.5 };

/**
 * A daemon on that election, under two Prometheus servers: `shipped` has the rules as they ship and shows that nothing
 * pages, and `eager` has their waits of minutes cut to seconds.
 */
export async function watchCluster(election, servers) {
  const daemon = await startDaemon({ elections: [election] });
  const targets = [daemon];
  const [shipped, eager] = await Promise.all([
    startPrometheus({ targets }),
    startPrometheus({ targets, thresholds: SHORT_WAITS }),
  ]);
  const value = (name, server) => daemon.value(`skewwatch_${name}`, { member: server.name });
  const othersThan = (one) => servers.filter((server) => server !== one);
  const fires = (alertname, labels = {}) =>
    expect
      .poll(async () => (await eager.firing(alertname)).map((alert) => alert.labels))
      .toContainEqual(expect.objectContaining({ election: election.name, ...labels }));

  /** Waits until all of `among` answer and exactly one of them, other than `not`, leads. */
  const leader = ({ among = servers, not = undefined } = {}) =>
    daemon.until(async () => {
      const metrics = await daemon.metrics();
      const claims = among.map(({ name }) => metrics.value('skewwatch_is_leader', { member: name }));
      const found = among[claims.indexOf(1)];
      return claims.reduce((sum, claim) => sum + claim) === 1 && found !== not && found;
    });

  async function expectSilence() {
    await shipped.settle(2);
    expect(await shipped.everFired()).toEqual([]);
    expect(await daemon.value('skewwatch_overlaps_total', { certainty: 'proven' })).toBe(0);
  }

  /** Pauses the leader until it is reported and replaced, and returns it, still paused. */
  async function pauseLeader() {
    const paused = await leader();
    await eager.settle(1);
    paused.signal('SIGSTOP');
    await leader({ among: othersThan(paused) });
    await fires('LeaderUnreachable', { member: paused.name });
    expect(await value('is_leader', paused)).toBeUndefined();
    return paused;
  }

  async function wakeQuietly(paused) {
    paused.signal('SIGCONT');
    await leader();
    await expectSilence();
  }

  /** For servers that have `launch`. */
  async function restartLeaderQuietly() {
    const old = await leader();
    const term = await value('member_term', old);
    await old.stop('SIGTERM');
    await leader({ among: othersThan(old) });
    old.launch();
    expect(await value('member_term', await leader())).toBeGreaterThan(term);
    await expectSilence();
  }

  /** The leader must resign, and that must be reported. */
  async function killFollowers() {
    const last = await leader();
    await Promise.all(othersThan(last).map((server) => server.stop()));
    await expect.poll(() => value('is_leader', last)).toBe(0);
    await fires('LeaderUnknown');
  }

  await leader();
  await shipped.settle(1);
  return {
    daemon,
    value,
    fires,
    leader,
    expectSilence,
    pauseLeader,
    wakeQuietly,
    restartLeaderQuietly,
    killFollowers,
    pages: () => shipped.firing('MultipleLeaders'),
  };
}

/** Watches the election until the shipped rules page, and stops. */
export async function expectPage(election) {
  const daemon = await startDaemon({ elections: [election] });
  const prometheus = await startPrometheus({ targets: [daemon] });
  await expect.poll(() => prometheus.firing('MultipleLeaders')).toHaveLength(1);
  await Promise.all([daemon.stop(), prometheus.stop()]);
}

/** Checks that two addresses of one leader both claim, and are no split brain. */
export async function expectOneServer(election) {
  const daemon = await startDaemon({ elections: [{ ...election, interval: '100ms', claim_lag: '0s' }] });
  const claims = async () => (await daemon.metrics()).all('skewwatch_is_leader').map(({ value }) => value);
  await expect.poll(claims).toEqual([1, 1]);
  const runs = await daemon.value('skewwatch_probe_runs_total');
  await expect.poll(() => daemon.value('skewwatch_probe_runs_total')).toBeGreaterThan(runs + 20);
  expect(await daemon.value('skewwatch_overlaps_total', { certainty: 'proven' })).toBe(0);
  await daemon.stop();
}

/** Checks that the members lead one shard each, under these election names. */
export async function expectShards(election, names) {
  const daemon = await startDaemon({ elections: [election] });
  const leaders = async () => (await daemon.metrics()).all('skewwatch_is_leader').filter(({ value }) => value === 1);
  await expect.poll(async () => (await leaders()).map(({ labels }) => labels.election).sort()).toEqual(names);
  await daemon.stop();
}

/** Waits until the probe of a member fails for that reason. Returns the daemon's log. */
export async function expectFailure(config, reason) {
  const daemon = await startDaemon(config);
  await expect
    .poll(async () => (await daemon.metrics()).all('skewwatch_probe_failures_total').map((s) => s.labels.reason))
    .toContain(reason);
  await daemon.stop();
  return daemon.output();
}
