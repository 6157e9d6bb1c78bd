import { availableParallelism } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { chrony, startChronyd } from '../test/rig/chrony.ts';
import { command, configText, parseExposition } from '../test/rig/daemon.ts';
import { busybox, startNamespace } from '../test/rig/namespace.ts';
import { debian } from '../test/rig/packages.ts';
import { scratchFile, scratchFolder, start } from '../test/rig/processes.ts';
import { median } from './measure.ts';

const nodeExporter = debian('prometheus-node-exporter');
export const needs = [chrony, busybox, nodeExporter];

const SCRAPES = 45;
/** One chronyd under many addresses. Each is polled only every 15 s, and is read here as a source of its own. */
const ADDRESSES = Array.from({ length: 16 }, (_, index) => `127.0.0.${index + 1}`);
/** On port 123, a loopback server that follows its own clock would be ignored as a mirror. */
const NTP_PORT = 1123;

const microseconds = (seconds) => Number((seconds * 1e6).toFixed(1));

/** chronyd serves this machine's own clock, so the true offset is 0 and any other reading is error. */
async function measure(place, load) {
  const clock = { ntp_servers: ADDRESSES.map((address) => `${address}:${NTP_PORT}`), ntp_interval: '15s' };
  const config = scratchFile('skewwatch.yml', configText({ clock }));
  const daemon = place.start(process.execPath, [
    command,
    `--config.file=${config}`,
    `--storage.path=${scratchFolder()}`,
  ]);
  const scrape = async (port) => parseExposition(await place.get(`http://127.0.0.1:${port}/metrics`));
  await daemon.until(async () => (await scrape(19123)).all('skewwatch_ntp_offset_seconds').length === ADDRESSES.length);

  const ours = [];
  const theirs = [];
  let outside = 0;
  for (let round = 0; round < SCRAPES; round++) {
    await sleep(500);
    theirs.push(Math.abs((await scrape(9100)).value('node_ntp_offset_seconds')));
    await sleep(500);
    const metrics = await scrape(19123);
    for (const { labels, value } of metrics.all('skewwatch_ntp_offset_seconds')) {
      ours.push(Math.abs(value));
      if (!(Math.abs(value) <= metrics.value('skewwatch_ntp_error_bound_seconds', labels))) outside++;
    }
    const verdict = Math.abs(metrics.value('skewwatch_clock_offset_seconds'));
    if (!(verdict <= metrics.value('skewwatch_clock_error_bound_seconds'))) outside++;
  }
  await daemon.stop();
  return {
    load,
    'median error (µs)': microseconds(median(ours)),
    "node_exporter's (µs)": microseconds(median(theirs)),
    ratio: Number((median(ours) / median(theirs)).toFixed(2)),
    'outside the bound': `${outside} of ${ours.length + SCRAPES}`,
  };
}

export async function run() {
  const place = await startNamespace();
  await startChronyd({ place, port: NTP_PORT, lines: ['bindaddress 0.0.0.0'] });
  const flags = [
    '--collector.disable-defaults',
    '--collector.ntp',
    `--collector.ntp.server-port=${NTP_PORT}`,
    '--web.listen-address=127.0.0.1:9100',
  ];
  place.start(nodeExporter.bin('prometheus-node-exporter'), flags);
  const idle = await measure(place, 'idle');
  for (let core = 0; core < 2 * availableParallelism(); core++) start('sh', ['-c', 'while :; do :; done']);
  return [idle, await measure(place, 'two busy loops a core')];
}
