import { inOwnNetwork } from '../test/rig/own-network.ts';
import { soakNeeds } from '../test/rig/soak.ts';

export const needs = soakNeeds;
export const long = true;

export async function run() {
  const seed = Number(process.env.SEED ?? Date.now() % 1e6);
  const result = await inOwnNetwork('soak.ts', 'soak', Number(process.env.MINUTES ?? 30) * 60, seed);
  return Object.entries({ seed, ...result }).map(([what, value]) => ({ what, value: JSON.stringify(value) }));
}
