import { createHash } from 'node:crypto';
import type { ClockReading } from '../../clock/model.ts';
import { ProbeError } from '../../core/probe.ts';
import type { Dialect, Row } from './dialect.ts';

/** What a server says about itself. */
export interface ServerState {
  writable: boolean;
  identity: string;
  clock: ClockReading;
}

export const stateColumns = ({ sql }: Dialect): string =>
  `${sql.writable} AS writable, ${sql.identity} AS server, ${sql.clock} AS micros`;

export function readState({ writable, server, micros }: Row = {}): ServerState {
  if ((writable !== '0' && writable !== '1') || !server || !/^\d+$/.test(micros ?? '')) {
    throw new ProbeError('malformed', 'the server does not tell its role, identity and time; check the kind');
  }
  return {
    writable: writable === '1',
    // Short, and free of the host's paths.
    identity: createHash('sha256').update(server).digest('hex').slice(0, 16),
    clock: { wall: Number(micros) / 1e6, grain: 1e-6 },
  };
}
