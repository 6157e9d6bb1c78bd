import { createLog } from '../src/core/log.ts';
import { Samples } from '../src/core/metric.ts';
import { leaderMetrics } from '../src/election/metrics.ts';
import { startOtlp } from '../src/metrics/otlp/index.ts';
import { systemClock } from '../src/systems/kernel/clock.ts';
import { freePort, start, until } from '../test/rig/processes.ts';
import { median } from './measure.ts';

const PUSHES = 30;
const SIZES = { 'an agent': 100, 'an observer of 100 members': 1000, 'an observer of 1,000 members': 10_000 };

/** In a process of its own, so that its CPU time is not counted. */
async function startSink() {
  const port = await freePort();
  const code = `require('http').createServer((q, r) => q.resume().on('end', () => r.end()))
    .listen(${port}, '127.0.0.1', () => console.log('ready'))`;
  const sink = start(process.execPath, ['-e', code]);
  await sink.until(() => sink.output().includes('ready'));
  return `http://127.0.0.1:${port}`;
}

/** The CPU time of one push in the default protocol, from the reading to the receiver's answer. */
export async function run() {
  process.env.OTEL_EXPORTER_OTLP_ENDPOINT = await startSink();
  process.env.OTEL_METRIC_EXPORT_INTERVAL = '200';
  const rows = [];
  for (const [daemon, series] of Object.entries(SIZES)) {
    const labels = Array.from({ length: series }, (_, i) => ({
      election: `election-${i >> 2}`,
      member: `member-${i}`,
    }));
    const cpuMs = [];
    function collect() {
      const { user, system } = process.cpuUsage();
      cpuMs.push((user + system) / 1000);
      const samples = new Samples();
      for (const member of labels) samples.add(leaderMetrics.isLeader, member, 1);
      return samples;
    }
    const options = {
      collect,
      clock: await systemClock(),
      host: 'bench',
      port: 1,
      version: '0',
      log: createLog('warn'),
    };
    const otlp = await startOtlp(options);
    await until(() => cpuMs.length > PUSHES);
    const costs = cpuMs.slice(1).map((total, i) => total - cpuMs[i]);
    await otlp.stop();
    rows.push({ daemon, series, 'median CPU ms a push': +median(costs).toFixed(1) });
  }
  delete process.env.OTEL_EXPORTER_OTLP_ENDPOINT;
  return rows;
}
