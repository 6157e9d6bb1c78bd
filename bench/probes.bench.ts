import { setTimeout as sleep } from 'node:timers/promises';
import { startDaemon } from '../test/rig/daemon.ts';
import { debian, debianTesting } from '../test/rig/packages.ts';
import { freePort, scratchFile, start } from '../test/rig/processes.ts';
import { cpuSeconds, hammer, wrk } from './measure.ts';
import { exposition, startMembers } from './members.ts';

const PEER = 'prometheus-blackbox-exporter';
const builds = [debian(PEER), debianTesting(PEER)];
export const needs = [...builds, wrk];

const MEMBERS = 200;
const WARM_UP = 15;
const SECONDS = 10;
/** The peer is asked as fast as it answers. We get about its rate, since a probe with a wake-up of its own costs more. */
const EXPOSITIONS = {
  '100 kB': { bytes: 1e5, members: 10, interval: '10ms' },
  '1 MB': { bytes: 1e6, members: 3, interval: '10ms' },
  '10 MB': { bytes: 1e7, members: 6, interval: '100ms' },
};

async function ours(election) {
  const daemon = await startDaemon({ elections: [{ name: 'e', ...election }] });
  await sleep(WARM_UP * 1000);
  const reading = async () => [await daemon.value('skewwatch_probe_runs_total'), cpuSeconds(daemon.pid)];
  const [runs, cpu] = await reading();
  await sleep(SECONDS * 1000);
  const [runsAfter, cpuAfter] = await reading();
  if ((await daemon.metrics()).all('skewwatch_is_leader').length < election.members.length)
    throw new Error(daemon.output());
  await daemon.stop();
  return (cpuAfter - cpu) / (runsAfter - runs);
}

async function costIn(blackbox, target, regexp) {
  const address = `127.0.0.1:${await freePort()}`;
  const module = { prober: 'http', http: { preferred_ip_protocol: 'ip4', fail_if_body_not_matches_regexp: [regexp] } };
  const config = scratchFile('blackbox.yml', JSON.stringify({ modules: { claim: module } }));
  const peer = start(blackbox.bin(PEER), [`--config.file=${config}`, `--web.listen-address=${address}`], {
    env: blackbox.env,
  });
  const url = `http://${address}/probe?module=claim&target=${target}`;
  await peer.until(async () => (await (await fetch(url)).text()).includes('probe_success 1'));
  await hammer(url, 1);
  const cpu = cpuSeconds(peer.pid);
  const { requests } = await hammer(url, 4);
  const cost = (cpuSeconds(peer.pid) - cpu) / requests;
  await peer.stop();
  return cost;
}

/** The cost in the faster of the peer's builds. */
async function theirs(target, regexp) {
  const costs = [];
  for (const build of builds) costs.push(await costIn(build, target, regexp));
  return Math.min(...costs);
}

export async function run() {
  const paths = Array.from({ length: MEMBERS }, (_, i) => `/${i}`);
  const origin = await startMembers({
    ...Object.fromEntries(paths.map((path) => [path, { tenures: [] }])),
    ...Object.fromEntries(
      Object.values(EXPOSITIONS).map(({ bytes }) => [`/metrics/${bytes}`, { body: exposition(bytes) }]),
    ),
  });
  const row = (probe, own, other) => ({
    probe,
    'our CPU, µs': Math.round(own * 1e6),
    'our probes/CPU s': Math.round(1 / own),
    "blackbox_exporter's": Math.round(1 / other),
    ratio: (other / own).toFixed(1),
  });
  const members = paths.map((path) => ({ name: path, url: origin + path }));
  const rows = [
    row('http', await ours({ kind: 'http', interval: '25ms', members }), await theirs(`${origin}/0`, '"leader":false')),
  ];
  for (const [size, { bytes, members, interval }] of Object.entries(EXPOSITIONS)) {
    const url = `${origin}/metrics/${bytes}`;
    const metric = 'leader_election_master_status{name="x"}';
    const own = await ours({
      kind: 'metric',
      metric,
      interval,
      members: Array.from({ length: members }, (_, i) => ({ name: `m${i}`, url: `${url}?${i}` })),
    });
    rows.push(row(`metric, ${size}`, own, await theirs(url, 'leader_election_master_status')));
  }
  return rows;
}
