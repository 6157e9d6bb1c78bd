import type { Config } from '../config/schema.ts';
import type { Duration } from '../core/time.ts';
import { UserError } from '../core/user-error.ts';
import type { ElectionConfig } from '../election/config.ts';
import { some } from '../findings/words.ts';
import { type DrillConfig, STORE_PLACEHOLDER } from './config.ts';

const PROBES_A_LEASE = 100;
const SHORTEST_INTERVAL: Duration = 0.025;

export interface Setup {
  drill: DrillConfig;
  election: ElectionConfig;
  /** What the drill's daemon watches: that election and nothing else. */
  watched: Config;
}

function electionOf({ elections }: Config, name: string | undefined): ElectionConfig {
  if (elections.length === 0) throw new UserError('elections: missing; the drill watches its members through one');
  const [election, another] = elections.filter((each) => name === undefined || each.name === name);
  if (election && !another) return election;
  throw new UserError(`drill.election: expected one of: ${elections.map((each) => each.name).join(', ')}`);
}

function checkMembers(drill: DrillConfig, election: ElectionConfig): void {
  for (const [index, { command, env }] of drill.members.entries()) {
    if (![...command, ...env.flat()].some((text) => text.match(STORE_PLACEHOLDER)))
      throw new UserError(
        `drill.members[${index}]: expected {store} or {store_port} in its command or env, or it cannot be cut off`,
      );
  }
  // Members that come from discovery are matched once they have been found.
  if (election.members.length === 0) return;
  const namesOf = ({ members }: DrillConfig | ElectionConfig) => new Set(members.map(({ name }) => name));
  const unmatched = [...namesOf(drill).symmetricDifference(namesOf(election))];
  if (unmatched.length > 0)
    throw new UserError(
      `drill.members: expected the same names as the members of ${election.name}; only one list has ${some(unmatched)}`,
    );
}

/** Checks the `drill` section against the rest of the config. */
export function setUp(config: Config): Setup {
  const { drill } = config;
  if (!drill) throw new UserError('drill: missing; expected a section with lease, store and members');
  const configured = electionOf(config, drill.election);
  checkMembers(drill, configured);
  const election = {
    ...configured,
    // The same rules of proof, asked more often, so that a short overlap shows.
    interval: Math.min(configured.interval, Math.max(SHORTEST_INTERVAL, drill.lease / PROBES_A_LEASE)),
    // Each has its own clock, so this machine's clock says nothing of it.
    members: configured.members.map((member) => ({ ...member, host: member.name })),
  };
  const clock = { daemon: 'none', ntp_servers: [] };
  return { drill, election, watched: { host: config.host, clock, elections: [election], ttl: [] } };
}
