import { parseExposition, startDaemon } from '../test/rig/daemon.ts';
import { debian, debianTesting } from '../test/rig/packages.ts';
import { freePort, start } from '../test/rig/processes.ts';
import { hammer, quantile, wrk } from './measure.ts';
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
      const rates = { [ours]: [], [theirs]: [] };
      for (const seconds of [5, 3, 3, 3])
        for (const url of [ours, theirs]) rates[url].push((await hammer(url, seconds)).perSecond);
      const [own, other] = [ours, theirs].map((url) => Math.round(quantile(rates[url].slice(1), 0.5)));
      rows.push({
        node_exporter: `${build}, ${size}`,
        'its series': await seriesAt(theirs),
        'our series': await seriesAt(ours),
        'its scrapes/s': other,
        'our scrapes/s': own,
        ratio: (own / other).toFixed(1),
      });
      await Promise.all([peer.stop(), daemon.stop()]);
    }
  return rows;
}
