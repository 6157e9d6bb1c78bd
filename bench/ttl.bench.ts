import { startDaemon } from '../test/rig/daemon.ts';
import { libfaketime } from '../test/rig/faketime.ts';
import { membersOf, redis, startReplicated } from '../test/rig/redis.ts';
import { median } from './measure.ts';

export const needs = [redis, libfaketime];

const SKEWS = [-2.5, -0.1, -0.02, 0, 0.02, 0.1, 2.5];
const CANARIES = Number(process.env.TTL_CANARIES ?? 20);

const ms = (seconds) => Number((seconds * 1000).toFixed(1));

/** How far the measured skew of real Redis replicas is from the one injected. TTL_CANARIES shortens the run. */
export async function run() {
  const offsets = [0, ...SKEWS.map((skew) => -skew)];
  const [primary, ...replicas] = await startReplicated(offsets, { config: ['enable-debug-command local'] });
  // As in a large keyspace, the primary does not get round to deleting the canary, which would hide a slow replica.
  await primary.command('DEBUG', 'SET-ACTIVE-EXPIRE', 0);
  const members = membersOf({ primary, ...Object.fromEntries(SKEWS.map((skew, index) => [skew, replicas[index]])) });
  const daemon = await startDaemon({ ttl: [{ name: 'bench', kind: 'redis', canary: { ttl: '5s' }, members }] });

  const rows = SKEWS.map((skew) => ({ skew, counted: 0, samples: [] }));
  await daemon.until(async () => {
    const metrics = await daemon.metrics();
    for (const row of rows) {
      const value = (name) => metrics.value(`skewwatch_ttl_${name}`, { member: String(row.skew) });
      if (!(value('canaries_total') > row.counted)) continue;
      row.counted = value('canaries_total');
      const error = (measurement) => Math.abs(value(`${measurement}_skew_seconds`) - row.skew);
      row.samples.push({
        predicted: error('predicted'),
        observed: error('observed'),
        stated: value('observed_uncertainty_seconds'),
      });
    }
    return rows.every(({ samples }) => samples.length >= CANARIES);
  }, 600_000);

  return rows.map(({ skew, samples }) => ({
    'injected, s': skew,
    canaries: samples.length,
    'predicted: worst error, ms': ms(Math.max(...samples.map(({ predicted }) => predicted))),
    'observed: median error, ms': ms(median(samples.map(({ observed }) => observed))),
    'observed: worst error, ms': ms(Math.max(...samples.map(({ observed }) => observed))),
    'median uncertainty, ms': ms(median(samples.map(({ stated }) => stated))),
    'outside the uncertainty': samples.filter(({ observed, stated }) => observed > stated).length,
  }));
}
