import { nemesisNeeds, runNemesis } from '../test/rig/nemesis.ts';
import { stopAll } from '../test/rig/processes.ts';

export const needs = nemesisNeeds;
export const long = true;

const HANDOVERS = Number(process.env.HANDOVERS ?? 1000);

const RUNS = [
  { lease: 'skewwatch/lease', stepped: 'holders and database', stepDatabase: true, handovers: HANDOVERS },
  { lease: 'skewwatch/lease', stepped: 'holders', handovers: Math.ceil(HANDOVERS / 5) },
  { lease: 'wall clock', stepped: 'holders', kind: 'wall-clock', handovers: Math.ceil(HANDOVERS / 20) },
];

export async function run() {
  const rows = [];
  for (const { lease, stepped, ...options } of RUNS) {
    const { crashes, ...tally } = await runNemesis({ ...options, seed: 1, ttl: 0.4 });
    rows.push({ lease, 'clocks stepped': stepped, handovers: options.handovers, ...tally, crashes: crashes.length });
    await stopAll();
  }
  return rows;
}
