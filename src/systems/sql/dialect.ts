import type { Socket } from 'node:net';
import type { ProbeError } from '../../core/probe.ts';
import type { Duration } from '../../core/time.ts';
import type { Login } from './login.ts';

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

export interface ColumnType {
  /** The time as a value of this type. */
  cast(time: string): string;
  /** What such a value holds, in microseconds since 1970. A value with no zone is read as if it were in UTC. */
  micros(value: string): string;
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
    /** Unix microseconds, at the start of the statement's transaction. */
    clock: string;
    /** Differs between a primary and its replica, and is the same over every address of one server. */
    identity: string;
    position: string;
    /** How many promotions its history has seen, in hexadecimal. */
    timeline?: string;
    /** The time as the session's zone has it. */
    now: string;
    /** The time of day in UTC, with no zone. */
    utcNow: string;
    secondsBetween(from: string, to: string): string;
    plusMicros(time: string, micros: string | number): string;
  };
  readPosition(text: string): number;
  /** The types that an expiry column can have. The first is the default. */
  columnTypes: Record<string, ColumnType>;
  /** Finds a function that gives the time in whole seconds. */
  wholeSeconds: RegExp;
  /** Where a replica can be writable: a statement that gives a row for each source that the server replicates from. */
  listSources?: string;
  /** Where servers can form a group, in which a writable one commits only while it reaches a majority. */
  group?: {
    /** A statement that needs no privilege. Its column `value` is not empty if the server is set up for a group. */
    name: string;
    /** The table that `cutOff` reads. It needs a grant. */
    table: string;
    /** An expression: whether the server has lost its majority. */
    cutOff: string;
  };
}
