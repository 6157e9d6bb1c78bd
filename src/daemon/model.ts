import type { ClockStatus } from '../clock/model.ts';
import type { ProbeStatus } from '../core/probe.ts';
import type { Duration, Instant } from '../core/time.ts';
import type { ElectionStatus } from '../election/model.ts';
import type { ClusterLabels, Exchange, RecordedOverlap } from '../fleet/model.ts';
import type { TtlStatus } from '../ttl/model.ts';

/** Split brains with less than a quiet minute between them, on the uptime of the daemon that proved them. */
export interface Incident {
  election: string;
  since: Instant;
  until: Instant;
}

/** What one daemon sees for itself at present. */
export interface OwnStatus {
  host: string;
  epoch: string;
  /** Names this daemon on the overlaps that it exports. A hub has none, since nobody pages in its place. */
  judge?: string;
  /** Those that it exports. Only in a reply to a hub, and only with a `judge`. */
  incidents?: Incident[];
  uptime: Instant;
  wall: number;
  clock: ClockStatus;
  elections: ElectionStatus[];
  ttl: TtlStatus[];
  probes: ProbeStatus[];
}

/** What a hub last heard from one agent. */
export interface AgentStatus {
  /** Its address, with no login. */
  name: string;
  cluster?: ClusterLabels;
  /** These two are absent until it has answered. */
  status?: OwnStatus;
  exchange?: Exchange;
  /** Its last answer is recent enough to stand for the present. */
  fresh: boolean;
  /** It is a second address of that agent, or of the hub itself, and is not read. */
  sameAs?: string;
  /** It is the hub itself, which is read like any agent in order to put its members in this cluster. */
  isHub?: true;
}

/** What a daemon has concluded about one election, from all the members that it can see. */
export interface Judgement {
  election: string;
  cluster?: ClusterLabels;
  /** The recent ones that are proven, oldest first. */
  overlaps: RecordedOverlap[];
  /** Time since a new leader had a lower term than the one before it. */
  termRegressionAge?: Duration;
}

/** The present state of a daemon and of the agents that it follows, for the page and for `check`. */
export interface Status extends OwnStatus {
  /** Only on a hub. */
  agents?: AgentStatus[];
  /** Only for the elections of which there is something to say. */
  judgements: Judgement[];
}
