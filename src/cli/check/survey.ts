import { setTimeout as sleep } from 'node:timers/promises';
import type { Config } from '../../config/schema.ts';
import { createLog } from '../../core/log.ts';
import { ProbeError } from '../../core/probe.ts';
import type { Duration } from '../../core/time.ts';
import { UserError } from '../../core/user-error.ts';
import { startDaemon } from '../../daemon/daemon.ts';
import { diagnose } from '../../daemon/diagnose.ts';
import type { Status } from '../../daemon/model.ts';
import type { ElectionConfig } from '../../election/config.ts';
import { UNRENEWED } from '../../election/verdict.ts';
import type { Finding } from '../../findings/model.ts';
import { askStatus } from '../../report/sources/daemon-api.ts';
import { withServer } from '../../report/sources/remote.ts';
import { shown, type Target } from '../../systems/access.ts';
import { systemClock } from '../../systems/kernel/clock.ts';
import { kindOf } from '../../systems/table.ts';

export interface Survey {
  status: Status;
  findings: Finding[];
}

/** No divisor of a second, so that repeated readings narrow down a clock that shows whole seconds. */
const INTERVAL: Duration = 0.4;
const AGENT_INTERVAL: Duration = 1;
const PROBES_A_SECOND = 1000;
/** How long a handover in progress is given to finish. */
const PATIENCE: Duration = 3;
const LOOK_EVERY_MS = 50;

/** The same targets and the same rules of proof, asked sooner again. */
function quickened(config: Config): Config {
  const members = [...config.elections, ...config.ttl].reduce((sum, { members }) => sum + members.length, 0);
  const quick = (interval: Duration) => Math.min(interval, Math.max(INTERVAL, members / PROBES_A_SECOND));
  return {
    ...config,
    elections: config.elections.map((election) => ({
      ...election,
      interval: quick(election.interval),
      store: election.store && { ...election.store, interval: quick(election.store.interval ?? election.interval) },
    })),
    agents: config.agents?.map((source) => ({ ...source, interval: Math.min(source.interval, AGENT_INTERVAL) })),
    ttl: config.ttl.map((store) => ({ ...store, interval: quick(store.interval) })),
  };
}

const storeLag = ({ kind, store }: ElectionConfig): Duration =>
  (store ? kindOf('store', store.kind).lag : kindOf('election', kind).storeLag) ?? 0;

/** A proof must outlast the staleness of the answers that it rests on. */
const longestLag = ({ elections }: Config): Duration =>
  elections.reduce((most, election) => Math.max(most, election.claim_lag + storeLag(election)), 0);

/** The elections whose store goes on naming a dead holder until it has been watched for a lease's length. */
const onLeases = ({ elections }: Config): Set<string> =>
  new Set(
    elections
      .filter(({ kind, store }) =>
        store ? kindOf('store', store.kind).namesDeadHolder : kindOf('election', kind).storeNamesDeadHolder,
      )
      .map(({ name }) => name),
  );

/** Runs the daemon's core, with no port and no journal, until every probe has ended and its findings have settled. */
export async function survey(config: Config, timeout: Duration): Promise<Survey> {
  const clock = await systemClock();
  const daemon = await startDaemon(quickened(config), { clock, log: createLog('silent'), readOnly: true });
  const patience = PATIENCE + longestLag(config) + (config.agents ? 2 * AGENT_INTERVAL : 0);
  const leases = onLeases(config);
  const limit = clock.now() + timeout;
  let deadline = limit;
  try {
    for (;;) {
      await sleep(LOOK_EVERY_MS);
      const status = daemon.status();
      const findings = diagnose(status, leases);
      const answered = status.probes.every(({ success }) => success !== undefined);
      if (findings.some(({ code }) => code === UNRENEWED)) deadline = limit;
      else if (answered) deadline = Math.min(deadline, status.uptime + patience);
      const settled = answered && !findings.some(({ unsettled }) => unsettled);
      // Members that answer late take several of their gaps to prove an overlap, so two claims get more time.
      const extra = findings.some(({ code }) => code === 'unproven_overlap') ? 3 * PATIENCE : 0;
      if (settled || status.uptime >= Math.min(limit, deadline + extra)) return { status, findings };
    }
  } finally {
    await daemon.stop();
  }
}

/** Asks a running daemon what it sees, and again for as long as that could be a handover in progress. */
export async function surveyDaemon(target: Target, timeout: Duration): Promise<Survey> {
  if (!/^https?:\/\//i.test(target.url) || !URL.canParse(target.url))
    throw new UserError("expected a daemon's URL, such as http://127.0.0.1:19123, or --config.file");
  return withServer(target, timeout, async (ask) => {
    for (let deadline: Duration | undefined; ; await sleep(INTERVAL * 1000)) {
      const { value: status } = await askStatus(ask);
      if (!status.judgements) throw new ProbeError('too_old', 'it runs an earlier release; upgrade it');
      const findings = diagnose(status);
      deadline ??= status.uptime + Math.min(timeout, 2 * PATIENCE);
      if (status.uptime >= deadline || !findings.some(({ unsettled }) => unsettled)) return { status, findings };
    }
  }).catch((error: ProbeError) => {
    throw new UserError(`${shown(target.url)}: ${error.message}`);
  });
}
