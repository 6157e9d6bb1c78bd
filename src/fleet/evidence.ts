import type { Instant } from '../core/time.ts';
import type { Overlap, Tenure } from '../election/model.ts';
import { TimeBase } from './alignment.ts';
import { CLOCKS, type Group, type Mark } from './model.ts';

export interface Moment {
  base: TimeBase;
  at: Instant;
}

/** With no `to`, it lasts to the end of the timeline. */
export interface Absence {
  from?: Moment;
  to?: Moment;
  why: string;
}

/** What one journal covers, and what it does not. */
export interface Coverage {
  host: string;
  cluster: string;
  /** How many events the journal left out, and when it last did. */
  loss?: Moment & { events: number };
  /** When the daemon was not running, or its journal does not tell. */
  absences: Absence[];
  blindSpots: (Absence & { probe: string; target: string })[];
  /** The first and the last moment read of each run of the daemon. */
  reach: Moment[];
}

export interface SeenTenure {
  base: TimeBase;
  tenure: Tenure;
  /** When this was the daemon's view. */
  asOf: Instant;
}

export interface LaneEvidence {
  name: string;
  host?: string;
  tenures: SeenTenure[];
  byStart: Map<number, SeenTenure>;
  marks: (Moment & Omit<Mark, 'at'>)[];
  readers: Set<Coverage>;
}

export interface GroupEvidence {
  kind: Group['kind'];
  name: string;
  /** Empty unless several clusters were read. Each may have an election of this name. */
  cluster: string;
  fenced: boolean;
  lanes: Map<string, LaneEvidence>;
  /** As a daemon proved them by itself. */
  overlaps: Map<string, { base: TimeBase; overlap: Overlap }>;
}

/** Keeps the latest account of each tenure. Serials start again when a daemon forgets a member; a start never moves. */
export function noteTenure({ tenures, byStart }: LaneEvidence, seen: SeenTenure): void {
  const key = seen.tenure.start.hi + seen.tenure.serial;
  const known = byStart.get(key);
  if (known?.base !== seen.base || known.tenure.serial !== seen.tenure.serial) {
    byStart.set(key, seen);
    tenures.push(seen);
  } else if (seen.asOf >= known.asOf) Object.assign(known, seen);
}

/** All that was read, still on each host's own uptime. */
export class Evidence {
  readonly bases = new Map<string, TimeBase>();
  readonly groups = new Map<string, GroupEvidence>();
  readonly readers: Coverage[] = [];
  /** Sources that could not be read, in whole or in part. */
  readonly gaps: string[] = [];

  base(epoch: string): TimeBase {
    return this.bases.getOrInsertComputed(epoch, () => new TimeBase());
  }

  group(kind: Group['kind'], name: string, cluster = ''): GroupEvidence {
    return this.groups.getOrInsertComputed(`${kind} ${name}\n${cluster}`, () => ({
      kind,
      name,
      cluster,
      fenced: false,
      lanes: new Map(),
      overlaps: new Map(),
    }));
  }

  lane(group: GroupEvidence, name: string, host?: string): LaneEvidence {
    const lane = group.lanes.getOrInsertComputed(name, () => ({
      name,
      tenures: [],
      byStart: new Map(),
      marks: [],
      readers: new Set<Coverage>(),
    }));
    lane.host = host ?? lane.host;
    return lane;
  }

  hostLane(host: string): LaneEvidence {
    return this.lane(this.group('clock', CLOCKS), host, host);
  }
}
