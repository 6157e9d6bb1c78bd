import type { z } from 'zod';
import type { ProbeError } from '../core/probe.ts';
import type { Duration } from '../core/time.ts';
import type { Claim, Holding } from '../election/model.ts';
import type { Target } from './access.ts';
import type { Access, UrlFault } from './fields.ts';

/**
 * A connection to one server. It connects on first use, asks that very server, and never retries, redirects or queues.
 * It sets no deadline of its own and fails with a `ProbeError`.
 */
export interface Connection {
  /** Drops the sockets and fails what is in flight. The scheduler calls it at a deadline; the next call reconnects. */
  close(): void;
}

export interface ClaimSource extends Connection {
  claim(): Promise<Claim>;
}

export interface StoreSource extends Connection {
  /** `inDoubt`: a member claims without the store's backing, so the answer must not come from a copy that can lag. */
  holding(inDoubt?: boolean): Promise<Holding>;
}

/** A member as config or discovery gives it. */
export interface Endpoint {
  name: string;
  url: string;
  host?: string;
  /** What the store calls it, if that is neither its name nor its address. */
  holder?: string;
  /** It is being shut down. Its claim then counts only while the store still names it. */
  leaving?: boolean;
}

export interface MemberSource extends Connection {
  /** Every member as of now. On failure the last list stands. */
  list(): Promise<Endpoint[]>;
}

/** One of the many locks that a config entry stands for. It is watched as the election `<entry>/<name>`. */
export interface FoundLock {
  name: string;
  holding: Holding;
  /** Those who compete for it. Give the same array for as long as nothing in it has changed. */
  members?: readonly Endpoint[];
  /** Why it has no members. */
  noMembers?: ProbeError;
  /** Nobody was seen to use it, so it is no fault that nobody holds it. */
  unused?: boolean;
}

export interface LockSource extends Connection {
  /** The least time to allow for a read, where a first one can take longer than an election's `timeout`. */
  timeout?: Duration;
  /** Every lock as of now. Those named in `inDoubt`, and their members, must not come from a copy that can lag. */
  locks(inDoubt: ReadonlySet<string>): Promise<FoundLock[]>;
}

type Settings<Shape extends z.ZodRawShape> = z.infer<z.ZodObject<Shape>> & Access;

/** Of the keys that every election has, those that say where its members and its store come from. */
type Sources = { members?: readonly unknown[]; discovery?: unknown; store?: unknown };

export interface ElectionKind<Shape extends z.ZodRawShape = z.ZodRawShape> {
  /** The election's keys that are particular to this kind. */
  fields: Shape;
  schemes: readonly string[];
  urlFault?: UrlFault;
  /** The default, chosen so that the load on the member is negligible. */
  interval: Duration;
  /** Whether the system rejects the writes of a leader with an older term. */
  fenced: boolean;
  /** How soon a fenced leader gives up. One that goes on answering yes for longer has a quorum of its own, and pages. */
  resignsWithin?: Duration;
  /** How old an answer can be. */
  claimLag?: Duration;
  /** A member that has released the lock goes on claiming until it exits. */
  claimLingers?: boolean;
  /** Whether members that do not lead report the current term too. If not, only a leader's term is followed. */
  followersKnowTerm?: boolean;
  /** The default of `expected_members`, where these keys make it other than 2. */
  expectedMembers?(election: Settings<Shape>): number | undefined;
  /** Given where the election's keys stand for many locks. It must not connect before its first use. */
  locks?(election: Settings<Shape>): LockSource | undefined;
  /** A rule across keys. Returns the key at fault and what was expected. */
  check?(election: Settings<Shape> & Sources): [key: string, message: string] | undefined;
  connect(member: Settings<Shape> & Target & Endpoint): ClaimSource;
  /** The store that the election's own keys imply, if they do. */
  store?(election: Settings<Shape>): StoreSource | undefined;
  /** That store's `lag`. */
  storeLag?: Duration;
  /** That store's `namesDeadHolder`. */
  storeNamesDeadHolder?: boolean;
  /** The members that the election's own keys imply, if they do. */
  discover?(election: Settings<Shape> & Sources): MemberSource | undefined;
}

export interface StoreKind<Shape extends z.ZodRawShape = z.ZodRawShape> {
  /** All keys of `store` but `kind`, `interval` and the access keys. */
  fields: Shape;
  /** How long after a clean promotion the store may still name the old leader. */
  lag?: Duration;
  /** It goes on naming a holder that has died, so only a renewal that we saw shows that the holder lives. */
  namesDeadHolder?: boolean;
  /** A rule across keys. Returns the key at fault and what was expected. */
  check?(store: Settings<Shape>): [key: string, message: string] | undefined;
  /** Given where the store's keys stand for many locks, and then used in place of `connect`. It must not connect before its first use. */
  locks?(store: Settings<Shape>): LockSource | undefined;
  connect(store: Settings<Shape>): StoreSource;
}

/** These type a kind's functions from its fields. The table holds kinds with the field types erased. */
export const electionKind = <Shape extends z.ZodRawShape>(kind: ElectionKind<Shape>) => kind as unknown as ElectionKind;
export const storeKind = <Shape extends z.ZodRawShape>(kind: StoreKind<Shape>) => kind as unknown as StoreKind;
