import type { z } from 'zod';
import type { Duration } from '../core/time.ts';
import type { ExpiryClock, MemberState, Reading } from '../ttl/model.ts';
import type { Target } from './access.ts';
import type { Connection, Endpoint, MemberSource } from './election-kind.ts';
import type { Access, UrlFault } from './fields.ts';

export type { ExpiryClock, MemberState, Reading };

/** A record to write. The watcher decides when, reads it on each member, and draws every conclusion. */
export interface NewRecord {
  /** Unique among all daemons: at most 64 of `a-z`, `0-9` and `-`. The kind puts it under its own prefix or table. */
  key: string;
  /** Whole seconds for a control, and `canary.ttl` for a canary. */
  lifetime: Duration;
  /** One of the kind's `variants`. A control has none: give it the kind's most dependable sort of lifetime. */
  variant?: string;
  /** This daemon's wall clock, for a store whose clients set the deadline. */
  wall: number;
}

export interface Written<Handle> {
  /** What `read` and `remove` are given, on any member: the full key, a lease, a token. It is never shown. */
  handle: Handle;
  /** The lifetime that the store granted, counted from the write, if that is not the one asked for. */
  lifetime?: Duration;
}

/**
 * One member. It gets one call at a time, so one connection serves, and each call is timed from outside: keep
 * `clock`, `write` and `read` to one round trip where possible. A call that is denied fails alone.
 */
export interface TtlSource<Handle = unknown> extends Connection {
  /**
   * The server that gave the last answer; looked at after every call. Read it on each connect, and let a restart
   * change it. A new identity ends the member's clock baseline and its canaries, with no alert.
   */
  readonly identity?: string;
  /** Asked every `interval`. Read-only. */
  state(): Promise<MemberState>;
  /** Asked every `interval`. Read-only. */
  clock?(): Promise<ExpiryClock>;
  /** Asked only of a writer or an issuer. */
  write?(record: NewRecord): Promise<Written<Handle>>;
  /** What this very member does with the record now. An error is a `ProbeError`, never `missing`. */
  read?(handle: Handle): Promise<Reading>;
  /** Asked only of a writer. Removing a record that has gone is no error. */
  remove?(handle: Handle): Promise<void>;
  /**
   * Only for a store that never deletes by itself; every record is then also passed to `remove` in the end.
   * Deletes the canaries whose key starts with `keyPrefix`, if given, and all that expired over `expiredFor` ago.
   */
  sweep?(leftovers: { keyPrefix?: string; expiredFor: Duration }): Promise<void>;
}

/** How far from its deadline a healthy store drops a record. A tighter contract is refused. */
export interface Slack {
  early: Duration;
  late: Duration;
  /** The default `max_late`, where routine work such as an election makes the store later than `late`. */
  routinelyLate?: Duration;
}

type Fields<Shape extends z.ZodRawShape> = z.infer<z.ZodObject<Shape>>;

export type TtlSettings<Shape extends z.ZodRawShape, CanaryShape extends z.ZodRawShape> = Fields<Shape> &
  Access & { canary?: Fields<CanaryShape> & { ttl: Duration } };

export interface TtlKind<
  Shape extends z.ZodRawShape = z.ZodRawShape,
  CanaryShape extends z.ZodRawShape = z.ZodRawShape,
  MemberShape extends z.ZodRawShape = z.ZodRawShape,
  Handle = unknown,
> {
  /** The store's keys that are particular to this kind. */
  fields: Shape;
  /** Keys of `canary` beside `ttl` and `interval`, such as a prefix or a table. */
  canaryFields?: CanaryShape;
  /** Keys of a member beside `name`, `url`, `host` and the access keys. One that is given replaces the store's. */
  memberFields?: MemberShape;
  schemes: readonly string[];
  urlFault?: UrlFault;
  /**
   * Whose clock sets a deadline, for the predicted skew: the group's writer (or the issuer), or a client, for which
   * this daemon stands in. `none` where a member's clock decides nothing, so that there is no prediction.
   */
  deadlineClock: 'writer' | 'client' | 'none';
  /** How far the store may round a deadline, either way. It widens every observed skew. */
  grain: Duration;
  /** The shortest wait between two reads of a canary, used only near its deadline. */
  resolution: Duration;
  /** The default and the least `canary.ttl`. */
  canaryTtl: { default: Duration; min: Duration };
  /** Sorts of lifetime that canaries take in turn. A member's observed skew is that of the sort furthest off. */
  variants?: readonly string[];
  /** A read on the writer deletes an expired record everywhere, so the writer is measured with a record of its own. */
  readExpires?: boolean;
  /** The store drops live records when it is full, and `MemberState.evictions` counts them. */
  evicts?: boolean;
  /** What to do about a member whose clock breaks the contract, where comparing the clocks is not enough. */
  clockRemedy?: string;
  slack(store: TtlSettings<Shape, CanaryShape> & { members: Fields<MemberShape>[] }): Slack;
  /** A rule across keys. Returns the key at fault and what was expected. */
  check?(store: TtlSettings<Shape, CanaryShape>): [key: string, message: string] | undefined;
  connect(member: TtlSettings<Shape, CanaryShape> & Fields<MemberShape> & Target & Endpoint): TtlSource<Handle>;
  /**
   * For tokens: the one writer, which is no member and chooses the lifetime. Its `state` says `writer: true`.
   * No control records are written then, and a member that refuses a fresh token breaks `max_early`.
   */
  issuer?(store: TtlSettings<Shape, CanaryShape>): TtlSource<Handle> | undefined;
  /** The members that the store's own keys imply, if they do. Used only when the config lists none. */
  discover?(store: TtlSettings<Shape, CanaryShape>): MemberSource | undefined;
}

type NoFields = Record<never, never>;

/** Types a kind's functions from its fields. The table holds kinds with the field types erased. */
export const ttlKind = <
  Shape extends z.ZodRawShape,
  CanaryShape extends z.ZodRawShape = NoFields,
  MemberShape extends z.ZodRawShape = NoFields,
  Handle = string,
>(
  kind: TtlKind<Shape, CanaryShape, MemberShape, Handle>,
) => kind as unknown as TtlKind;
