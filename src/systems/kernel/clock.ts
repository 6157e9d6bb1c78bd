import { randomBytes } from 'node:crypto';
import type { Clock } from '../../time/clock.js';

/** This host's clocks. */
export async function systemClock(): Promise<Clock> {
  return {
    epoch: randomBytes(4).toString('hex'),
    now: () => Number(process.hrtime.bigint()) / 1e9,
    wall: () => Date.now() / 1000,
  };
}
