import { setTimeout as sleep } from 'node:timers/promises';
import { startDaemon } from '../test/rig/daemon.ts';
import { cpuSeconds, mebibytes } from './measure.ts';
import { exposition, startMembers } from './members.ts';

const MEMBERS = 200;
const BYTES = 5e6;
const SECONDS = 30;

/** Members with large expositions, all asked at one moment, at the default interval. */
export async function run() {
  const origin = await startMembers({ '/metrics': { body: exposition(BYTES) } });
  const members = Array.from({ length: MEMBERS }, (_, i) => ({ name: `m${i}`, url: `${origin}/metrics?${i}` }));
  const daemon = await startDaemon({
    elections: [{ name: 'e', kind: 'metric', metric: 'leader_election_master_status{name="x"}', members }],
  });
  const cpu = cpuSeconds(daemon.pid);
  await sleep(SECONDS * 1000);
  const metrics = await daemon.metrics();
  return [
    {
      members: MEMBERS,
      'MB each': BYTES / 1e6,
      cores: ((cpuSeconds(daemon.pid) - cpu) / SECONDS).toFixed(2),
      'peak MiB': mebibytes(daemon.pid, 'VmHWM'),
      probes: metrics.value('skewwatch_probe_runs_total'),
      failed: metrics.all('skewwatch_probe_failures_total').reduce((sum, { value }) => sum + value, 0),
    },
  ];
}
