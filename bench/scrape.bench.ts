import { parseExposition, startDaemon } from '../test/rig/daemon.ts';
import { debian, debianTesting } from '../test/rig/packages.ts';
import { freePort, start } from '../test/rig/processes.ts';
import { cpuSeconds, hammer, median, wrk } from './measure.ts';
import { FOREVER, startMembers } from './members.ts';

const PEER = 'prometheus-node-exporter';
const builds = { 'Debian 12': debian(PEER), testing: debianTesting(PEER) };
export const needs = [...Object.values(builds), wrk];

const SIZES = {
  'clock collectors only': ['--collector.disable-defaults', '--collector.time', '--collector.timex'],
  'default collectors': ['--no-collector.systemd'],
};

const seriesAt = async (url) => parseExposition(await (await fetch(url)).text()).samples.length;

/** Adds members until the daemon exports at least as many series as its peer. */
async function daemonWith(series, origin) {
  const members = [];
  const config = () => ({
    elections: members.length > 0 ? [{ name: 'e', kind: 'http', interval: '5s', members }] : [],
  });
  const daemon = await startDaemon(config());
  while ((await seriesAt(`${daemon.url}/metrics`)) < series) {
    members.push({ name: `m${members.length}`, url: `${origin}/${members.length}` });
    daemon.reload(config());
    await daemon.until(async () => (await daemon.metrics()).all('skewwatch_is_leader').length === members.length);
  }
  return daemon;
}

async function rates(url, pid, seconds) {
  const cpu = cpuSeconds(pid);
  const { requests, perSecond } = await hammer(url, seconds);
  return { perSecond, perCpuSecond: requests / (cpuSeconds(pid) - cpu) };
}

export async function run() {
  const origin = await startMembers(
    Object.fromEntries(Array.from({ length: 500 }, (_, i) => [`/${i}`, { tenures: i === 0 ? [[0, FOREVER]] : [] }])),
  );
  const rows = [];
  for (const [size, flags] of Object.entries(SIZES))
    for (const [build, nodeExporter] of Object.entries(builds)) {
      const address = `127.0.0.1:${await freePort()}`;
      const peer = start(nodeExporter.bin(PEER), [`--web.listen-address=${address}`, ...flags], {
        env: nodeExporter.env,
      });
      const theirs = `http://${address}/metrics`;
      const daemon = await daemonWith(await peer.until(() => seriesAt(theirs)), origin);
      const ours = `${daemon.url}/metrics`;
      const rounds = [];
      for (const seconds of [8, 3, 3, 3])
        rounds.push([await rates(ours, daemon.pid, seconds), await rates(theirs, peer.pid, 3)]);
      // The first round warms up.
      const medians = (rate) => [0, 1].map((side) => median(rounds.slice(1).map((round) => round[side][rate])));
      const [[own, other], [ownByCpu, otherByCpu]] = [medians('perSecond'), medians('perCpuSecond')];
      rows.push({
        node_exporter: `${build}, ${size}`,
        'its series': await seriesAt(theirs),
        'our series': await seriesAt(ours),
        'its scrapes/s': Math.round(other),
        'our scrapes/s': Math.round(own),
        ratio: (own / other).toFixed(1),
        'ratio by CPU time': (ownByCpu / otherByCpu).toFixed(1),
      });
      await Promise.all([peer.stop(), daemon.stop()]);
    }
  return rows;
}
