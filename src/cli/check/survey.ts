import { setTimeout as sleep } from 'node:timers/promises';
import type { Config } from '../../config/schema.ts';
import { createLog } from '../../core/log.ts';
import type { Duration } from '../../core/time.ts';
import { startDaemon } from '../../daemon/daemon.ts';
import { diagnose } from '../../daemon/diagnose.ts';
import type { Status } from '../../daemon/model.ts';
import type { ElectionConfig } from '../../election/config.ts';
import { UNRENEWED } from '../../election/verdict.ts';
import type { Finding } from '../../findings/finding.ts';
import { systemClock } from '../../systems/kernel/clock.ts';
import { kindOf } from '../../systems/table.ts';

export interface Survey {
  status: Status;
  findings: Finding[];
}

/** No divisor of a second, so that repeated readings narrow down a clock that shows whole seconds. */
const INTERVAL: Duration = 0.4;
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
  const patience = PATIENCE + longestLag(config);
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
      if (settled || status.uptime >= deadline) return { status, findings };
    }
  } finally {
    await daemon.stop();
  }
}
