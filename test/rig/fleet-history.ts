import { closeSync, openSync, writeSync } from 'node:fs';
import { join } from 'node:path';
import { clockMetrics as clock } from '../../src/clock/metrics.ts';
import { daemonMetrics as daemon } from '../../src/core/daemon-metrics.ts';
import { leaderMetrics as leader } from '../../src/election/metrics.ts';
import { verdictMetrics as verdict } from '../../src/fleet/metrics.ts';
import { ttlMetrics as ttl } from '../../src/ttl/metrics.ts';
import { scratchFolder } from './processes.ts';
import { startPrometheus } from './prometheus.ts';
import { promtool } from './promtool.ts';

// A made-up hour of a fleet, for the size of the dashboards' answers. Times are seconds into that hour. Every three
// hosts share an election and every tenth three a store. The last three suffer both reference incidents. A hub in
// another cluster follows all but the first three.
const HOUR = 3600;
const UPTIME_AT_START = 50_000;
const STEP_AT = 2816;
/** A host with no daemon steps too, as the hub sees through a member there. */
const REMOTE_STEP_AT = 1200;
const TAKEOVER_AT = 2831;
const RESIGNED_AT = 2832;
/** The hub proves the overlap this late, as after a partition. */
const PROVEN_AT = 3100;

const from = (start, value) => (t) => (t >= start ? value : undefined);
const since = (start) => (t) => (t >= start ? t - start : undefined);
const wobble = (seed, size) => (t) => +(size * Math.sin(seed + t / (200 + (seed % 7) * 60))).toFixed(6);

function* hostSeries(index, host, faulty) {
  const usual = wobble(index, 0.001 * (1 + (index % 5)));
  const offset = (t) => usual(t) + (faulty && t >= STEP_AT ? Math.max(0, 2 - (t - STEP_AT) / 300) : 0);
  yield ['up', {}, 1];
  yield [daemon.uptime, { epoch: `boot-${index}` }, (t) => UPTIME_AT_START + t];
  yield [clock.offset, {}, offset];
  yield [clock.errorBound, {}, 0.02];
  yield [clock.synchronised, {}, 1];
  for (const direction of ['forward', 'backward'])
    yield [clock.steps, { direction }, (t) => +(faulty && direction === 'backward' && t >= STEP_AT)];
  const source = { source: 'chrony' };
  yield [clock.ntpOffset, source, offset];
  yield [clock.ntpErrorBound, source, 0.02];
  yield [clock.ntpStratum, source, 3];
  yield [clock.ntpAge, source, 9];
  yield [clock.ntpState, { ...source, state: 'selected' }, 1];
  yield [daemon.probeSuccess, { probe: 'ntp', target: 'chrony' }, 1];
  yield [daemon.probeAge, { probe: 'ntp', target: 'chrony' }, 9];
  const step = { host, kind: 'step', slot: 0 };
  function* stepped(at, size) {
    yield [clock.eventSize, step, from(at, size)];
    yield [clock.eventAge, step, since(at)];
    yield [clock.eventUptime, step, from(at, UPTIME_AT_START + at)];
  }
  if (faulty) yield* stepped(STEP_AT, -2);
  else if (index % 25 === 24) yield* stepped((index * 37) % HOUR, 0.1 + (index % 7) / 20);
  // Larger steps of some hours ago are still exported.
  else if (index % 25 === 12) yield* stepped(-3 * HOUR, 60);
}

function* electionSeries(index, host, troubled) {
  const place = index % 3;
  const election = { election: `election-${Math.floor(index / 3)}` };
  const member = { ...election, member: 'abc'[place] };
  const [start, end] = troubled
    ? [[0, RESIGNED_AT], [TAKEOVER_AT, HOUR + 1], []][place]
    : [[0, HOUR + 1], [], []][place];
  const term = (t) => (troubled && t >= TAKEOVER_AT ? 8 : 7);
  yield [leader.isLeader, member, (t) => +(t >= start && t < end)];
  yield [leader.memberUp, member, 1];
  yield [leader.memberInfo, { ...member, host }, 1];
  yield [leader.term, member, term];
  yield [leader.tenures, member, (t) => +(t >= start)];
  yield [leader.leading, member, (t) => (t >= start && t < end ? t - start : undefined)];
  yield [verdict.judgedMembers, election, 1];
  yield [leader.storeHolder, { ...election, holder: member.member }, (t) => (t >= start && t < end ? 1 : undefined)];
}

function* ttlSeries(index, troubled) {
  const store = { store: `store-${Math.floor(index / 30)}` };
  const member = { ...store, member: ['eu', 'us', 'ap'][index % 3] };
  const fault = troubled ? [0, 40, -25][index % 3] : 0;
  const skew = (t) => wobble(index, 0.004)(t) + (t >= STEP_AT ? fault : 0);
  yield [ttl.storeInfo, { ...store, kind: 'redis' }, 1];
  yield [ttl.tolerance, store, 0.25];
  yield [ttl.limit, { ...store, direction: 'early' }, 0];
  yield [ttl.limit, { ...store, direction: 'late' }, 1];
  yield [ttl.memberUp, member, 1];
  for (const metric of [ttl.predictedSkew, ttl.observedSkew]) yield [metric, member, skew];
  for (const metric of [ttl.predictedUncertainty, ttl.observedUncertainty, ttl.arrivalDelay])
    yield [metric, member, 0.01];
  yield [ttl.overdue, member, (t) => (fault > 0 && t >= STEP_AT ? fault : 0)];
  for (const verdict of ['met', 'violated', 'unknown'])
    yield [ttl.verdict, { ...member, verdict }, (t) => +(verdict === (fault && t >= STEP_AT ? 'violated' : 'met'))];
  if (!fault) return;
  yield [ttl.violationSkew, { ...member, direction: fault > 0 ? 'late' : 'early' }, from(STEP_AT, fault)];
  const alertname = fault > 0 ? 'TTLExpiresLate' : 'TTLExpiresEarly';
  yield ['ALERTS', { ...member, alertname, alertstate: 'firing', severity: 'critical' }, from(STEP_AT, 1)];
}

function* hubSeries(last) {
  const election = (index) => ({ agent_cluster: 'eu', election: `election-${index}` });
  yield ['up', {}, 1];
  yield [daemon.hostInfo, { host: 'hub' }, 1];
  const step = { host: 'no-agent', direction: 'backward', slot: 0 };
  yield [clock.remoteStep, step, from(REMOTE_STEP_AT, -1.5)];
  yield [clock.remoteStepAge, step, since(REMOTE_STEP_AT)];
  yield [clock.remoteOffset, { host: 'no-agent', reference: 'majority' }, from(REMOTE_STEP_AT, 1.5)];
  for (let index = 1; index <= last; index++) {
    yield [verdict.judgedMembers, election(index), 3];
    yield [verdict.detectionFloor, election(index), 0.5];
  }
  const words = { overlap: 'f00d', members: 'a, b', stale_member: 'a', text: 'a and b both led for at least 740 ms.' };
  yield [verdict.overlapAge, { ...election(last), ...words }, (t) => (t >= PROVEN_AT ? t - RESIGNED_AT : undefined)];
  yield [verdict.overlap, election(last), from(PROVEN_AT, 0.74)];
  yield [verdict.overlapAtMost, election(last), from(PROVEN_AT, 1.2)];
}

function* fleetSeries(hosts) {
  const last = Math.floor(hosts / 3) - 1;
  for (let index = 0; index < hosts; index++) {
    const host = `host-${index}`;
    const trio = Math.floor(index / 3);
    const own = [
      [daemon.hostInfo, { host }, 1],
      ...hostSeries(index, host, index === last * 3),
      ...(trio <= last ? electionSeries(index, host, trio === last) : []),
      ...(trio % 10 === last % 10 ? ttlSeries(index, trio === last) : []),
    ];
    for (const [metric, labels, value] of own)
      yield [metric, { job: 'skewwatch', cluster: 'eu', instance: `${host}:19123`, ...labels }, value];
  }
  for (const [metric, labels, value] of hubSeries(last))
    yield [metric, { job: 'skewwatch', cluster: 'ops', instance: 'hub:19123', ...labels }, value];
  const page = { alertname: 'MultipleLeaders', alertstate: 'firing', severity: 'critical' };
  yield ['ALERTS', { cluster: 'eu', election: `election-${last}`, ...page }, from(PROVEN_AT, 1)];
}

/** A Prometheus that holds that hour, the `view` of it for `runQuery`, and when its overlap ended. */
export async function startFleetHistory(hosts, interval = 15) {
  const start = Date.UTC(2026, 0, 1) / 1000;
  const file = join(scratchFolder(), 'fleet.om');
  const descriptor = openSync(file, 'w');
  for (const [metric, labels, value] of fleetSeries(hosts)) {
    const name = `${metric.name ?? metric}{${Object.entries(labels).map(([key, text]) => `${key}="${text}"`)}}`;
    let lines = '';
    for (let t = 0; t <= HOUR; t += interval) {
      const sample = typeof value === 'function' ? value(t) : value;
      if (sample !== undefined) lines += `${name} ${sample} ${start + t}\n`;
    }
    writeSync(descriptor, lines);
  }
  writeSync(descriptor, '# EOF\n');
  closeSync(descriptor);
  const storage = scratchFolder();
  const { code, output } = await promtool(['tsdb', 'create-blocks-from', 'openmetrics', file, storage]);
  if (code !== 0) throw new Error(output);
  // A backfill has no staleness markers, so a short lookback stands in for them.
  const args = [`--query.lookback-delta=${interval - 1}s`];
  const server = await startPrometheus({ targets: [], rules: [], storage, args });
  return { ...server, view: { from: start, to: start + HOUR, step: interval }, overlapEnd: start + RESIGNED_AT };
}
