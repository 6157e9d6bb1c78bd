import { clockFindings } from '../clock/verdict.ts';
import type { ProbeStatus } from '../core/probe.ts';
import type { Instant } from '../core/time.ts';
import { electionFindings, overlapFindings } from '../election/verdict.ts';
import { about, gravestFirst, unsettled } from '../findings/finding.ts';
import type { Finding } from '../findings/model.ts';
import { groupKey, inCluster } from '../fleet/evidence.ts';
import { fleetElections, viewsOf } from '../fleet/present.ts';
import { ttlFindings } from '../ttl/verdict.ts';
import type { OwnStatus, Status } from './model.ts';

/** These can come of bad luck, or of loading a driver on a busy host. */
const WORTH_RETRYING = ['timeout', 'reset'];

function probeFinding({ probe, target, success, failure }: ProbeStatus, { clock }: OwnStatus): Finding | undefined {
  const found = about(`${probe} ${target}`);
  if (success === undefined) return found('unknown', 'pending', 'no answer before the check ended; raise --timeout');
  // With no `since`, the failure is a normal one.
  if (failure?.since === undefined) return undefined;
  const { reason, message } = failure;
  if (probe === 'ntp') return found(clock.offset === undefined ? 'unknown' : 'ok', reason, message);
  const finding = found('unknown', reason, message);
  return WORTH_RETRYING.includes(reason) ? unsettled(finding) : finding;
}

const measuredAnything = ({ clock, elections, ttl }: OwnStatus) =>
  clock.offset !== undefined ||
  elections.some(({ members, store }) => store || members.some(({ claim }) => claim)) ||
  ttl.some(({ members }) => members.some(({ predicted, observed }) => predicted ?? observed));

/** What one daemon sees by itself, apart from its elections. `host` is given for a hub's agents. */
function ownFindings(status: OwnStatus, host?: string): Finding[] {
  const failing = new Set(status.probes.filter(({ success }) => !success).map(({ target }) => target));
  const findings = [
    ...status.probes.flatMap((probe) => probeFinding(probe, status) ?? []),
    ...clockFindings(status.clock),
    ...status.ttl.flatMap((store) => [...ttlFindings(store, failing)]),
  ];
  if (host === undefined) return findings;
  // A note for each of a thousand hosts would bury the faults.
  return findings
    .filter(({ level }) => level !== 'ok')
    .map((each) => ({ ...each, subject: `${each.subject} on ${host}` }));
}

function agentFindings({ agents }: Status): Finding[] {
  if (agents?.length === 0)
    return [unsettled(about('agents')('unknown', 'no_agents', 'no agent was found; check the sources under "agents"'))];
  return (agents ?? []).flatMap(({ name, sameAs }) =>
    sameAs
      ? [about(`agent ${name}`)('ok', 'duplicate_agent', `it is the same daemon as ${sameAs}, and is read once`)]
      : [],
  );
}

/**
 * All that is wrong or unknown at present, the worst first, on this daemon and on its agents.
 * `leases` names the elections whose store goes on naming a holder that has died.
 */
export function diagnose(status: Status, leases: ReadonlySet<string> = new Set()): Finding[] {
  const views = viewsOf(status).filter(({ fresh }) => fresh);
  const boot = status.wall + (status.clock.offset ?? 0) - status.uptime;
  const moments = { now: status.uptime, time: (at: Instant) => boot + at };
  const elections = fleetElections(status);
  const inView = new Set(elections.map(({ key }) => key));
  const findings = [
    ...views.flatMap((view) =>
      ownFindings(view.status, view.status === status ? undefined : inCluster(view.status.host, view.cluster)),
    ),
    ...agentFindings(status),
    ...elections.flatMap((election) => [
      ...electionFindings(election, {
        name: inCluster(election.name, election.cluster),
        ...moments,
        onLease: leases.has(election.name),
      }),
    ]),
    // An overlap pages even if its agents have gone since, so it counts here too.
    ...status.judgements
      .filter(({ election, cluster }) => !inView.has(groupKey('election', election, cluster)))
      .flatMap((judged) => [
        ...overlapFindings(judged, { name: inCluster(judged.election, judged.cluster), ...moments }),
      ]),
  ];
  if (!views.some((view) => measuredAnything(view.status)) && findings.every(({ level }) => level === 'ok')) {
    findings.push(
      about('check')('unknown', 'nothing_measured', 'nothing could be measured; give --config.file something to probe'),
    );
  }
  return findings.sort(gravestFirst);
}
