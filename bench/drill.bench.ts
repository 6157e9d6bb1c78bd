import { drillNeeds, runDrill, services } from '../test/rig/drill.ts';
import { stopAll } from '../test/rig/processes.ts';

export const needs = drillNeeds;
export const long = true;

/** Each has a lease of 3 s. `margin` is what its code leaves between giving up the lease and another's taking it. */
const SERVICES = [
  { name: 'example', margin: 1 },
  { name: 'java', margin: 0.8 },
  { name: 'python', margin: 1.2 },
  { name: 'redisMutex' },
  { name: 'lease' },
];

/** A whole search of each service. SERVICE picks one, and prints what its drill said. */
export async function run() {
  const rows = [];
  for (const { name, margin } of SERVICES.filter(({ name }) => name === (process.env.SERVICE ?? name))) {
    const config = await services[name]();
    const began = performance.now();
    const { code, output, trials, leaseMargin } = await runDrill(config);
    const seconds = Math.round((performance.now() - began) / 1000);
    if (process.env.SERVICE) console.log(output);
    const harmful = Map.groupBy(
      trials.filter(({ outcome }) => outcome === 'two_leaders'),
      ({ kind }) => kind,
    );
    const smallest = [...harmful].map(([kind, found]) => `${kind} ${Math.min(...found.map(({ size }) => size))}`);
    rows.push({
      service: name,
      exit: code,
      'smallest harmful, s': smallest.join(', '),
      'true margin, s': margin,
      'lease_margin, s': leaseMargin && Number(leaseMargin.toFixed(2)),
      'worst floor, s': Number(Math.max(...trials.map(({ floor }) => floor)).toFixed(2)),
      trials: trials.length,
      seconds,
    });
    await stopAll();
  }
  return rows;
}
