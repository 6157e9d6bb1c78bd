import type { Overlap, Tenure } from '../model/leader.js';
import type { Instant } from '../time/clock.js';
import { TimeBase } from './alignment.js';
import { ensure } from './collections.js';
import { CLOCKS, type Group, type Mark } from './timeline.js';
import type { Witness } from './witness.js';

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
  witnesses: Set<Witness>;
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
  readonly witnesses: Witness[] = [];
  /** Sources that could not be read, in whole or in part. */
  readonly gaps: string[] = [];

  base(epoch: string): TimeBase {
    return ensure(this.bases, epoch, () => new TimeBase());
  }

  group(kind: Group['kind'], name: string, cluster = ''): GroupEvidence {
    return ensure(this.groups, `${kind} ${name}\n${cluster}`, () => ({
      kind,
      name,
      cluster,
      fenced: false,
      lanes: new Map(),
      overlaps: new Map(),
    }));
  }

  lane(group: GroupEvidence, name: string, host?: string): LaneEvidence {
    const lane = ensure(group.lanes, name, () => ({
      name,
      tenures: [],
      byStart: new Map(),
      marks: [],
      witnesses: new Set<Witness>(),
    }));
    lane.host = host ?? lane.host;
    return lane;
  }

  hostLane(host: string): LaneEvidence {
    return this.lane(this.group('clock', CLOCKS), host, host);
  }
}
