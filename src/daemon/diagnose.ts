import { clockFindings } from '../clock/verdict.ts';
import type { ProbeStatus } from '../core/probe.ts';
import { electionFindings } from '../election/verdict.ts';
import { about, type Finding, unsettled } from '../findings/finding.ts';
import { ttlFindings } from '../ttl/verdict.ts';
import type { Status } from './model.ts';

/** These can come of bad luck, or of loading a driver on a busy host. */
const WORTH_RETRYING = ['timeout', 'reset'];

function probeFinding({ probe, target, success, failure }: ProbeStatus, { clock }: Status): Finding | undefined {
  const found = about(`${probe} ${target}`);
  if (success === undefined) return found('unknown', 'pending', 'no answer before the check ended; raise --timeout');
  // With no `since`, the failure is a normal one.
  if (failure?.since === undefined) return undefined;
  const { reason, message } = failure;
  if (probe === 'ntp') return found(clock.offset === undefined ? 'unknown' : 'note', reason, message);
  const finding = found('unknown', reason, message);
  return WORTH_RETRYING.includes(reason) ? unsettled(finding) : finding;
}

const measuredAnything = ({ clock, elections, ttl }: Status) =>
  clock.offset !== undefined ||
  elections.some(({ members, store }) => store || members.some(({ claim }) => claim)) ||
  ttl.some(({ members }) => members.some(({ predicted }) => predicted));

const ORDER = ['fault', 'unknown', 'note'];

/** All that is wrong or unknown, the worst first. `leases` names the elections whose store is a Kubernetes Lease. */
export function diagnose(status: Status, leases: ReadonlySet<string> = new Set()): Finding[] {
  const failing = new Set(status.probes.filter(({ success }) => !success).map(({ target }) => target));
  const findings = [
    ...status.probes.flatMap((probe) => probeFinding(probe, status) ?? []),
    ...clockFindings(status.clock),
    ...status.elections.flatMap((election) => [...electionFindings(election, leases.has(election.name))]),
    ...status.ttl.flatMap((store) => [...ttlFindings(store, failing)]),
  ];
  if (!measuredAnything(status) && findings.every(({ level }) => level === 'note')) {
    findings.push(
      about('check')('unknown', 'nothing_measured', 'nothing could be measured; give --config.file something to probe'),
    );
  }
  return findings.sort((a, b) => ORDER.indexOf(a.level) - ORDER.indexOf(b.level));
}
