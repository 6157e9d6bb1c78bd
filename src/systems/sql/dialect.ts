import type { Socket } from 'node:net';
import type { ProbeError } from '../../model/probe.js';
import type { Duration } from '../../time/clock.js';
import type { Login } from './login.js';

/** Every value as the server spelled it. */
export type Row = Record<string, string | null>;

export type Mode = 'read' | 'write';

/** The server ends a statement that waits or runs for longer, so that abandoned probes cannot pile up on it. */
export const LOCK_TIMEOUT: Duration = 1;
export const STATEMENT_TIMEOUT: Duration = 5;

/** What a driver is given to talk through. */
export interface Wire {
  /** Not yet connected. */
  socket: Socket;
  /** Must be told of the TLS stream that takes the socket's place. */
  watch(stream: Socket): void;
  fail(error: unknown): void;
}

export interface Session {
  /** Runs one statement in a transaction of its own, which is read-only unless the session was opened to write. */
  query(sql: string, values: string[]): Promise<Row[]>;
  /** Says goodbye, so that the server logs no aborted connection. */
  end(): void;
}

/** What differs between SQL servers. */
export interface Dialect {
  schemes: readonly string[];
  port: number;
  open(wire: Wire, login: Login, mode: Mode): Promise<Session>;
  /** Our own words for one of the driver's errors, if it is one that we know. */
  explain(error: unknown): ProbeError | undefined;
  /** The placeholder of the nth value, from 1. */
  parameter(n: number): string;
  /** Expressions, none of which needs a privilege. */
  sql: {
    /** 1 or 0. */
    writable: string;
    /** Unix microseconds. */
    clock: string;
    /** Differs between a primary and its replica, and is the same over every address of one server. */
    identity: string;
    position: string;
    /** The time as the session's zone has it. */
    now: string;
    /** The time of day in UTC, with no zone. */
    utcNow: string;
    secondsBetween(from: string, to: string): string;
  };
  readPosition(text: string): number | undefined;
}
