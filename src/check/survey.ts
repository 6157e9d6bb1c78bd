import { setTimeout as sleep } from 'node:timers/promises';
import type { Config } from '../config/schema.js';
import { startDaemon } from '../daemon/daemon.js';
import { createLog } from '../daemon/log.js';
import type { Status } from '../model/status.js';
import { systemClock } from '../systems/kernel/clock.js';
import { kindOf } from '../systems/table.js';
import type { Duration } from '../time/clock.js';
import { diagnose } from './diagnose.js';
import type { Finding } from './finding.js';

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
      max_gap: election.max_gap ?? 2 * election.interval,
      store: election.store && { ...election.store, interval: quick(election.store.interval ?? election.interval) },
    })),
    ttl: config.ttl.map((store) => ({ ...store, interval: quick(store.interval) })),
  };
}

/** A proof must outlast the staleness of the answers that it rests on. */
const longestLag = ({ elections }: Config): Duration =>
  elections.reduce(
    (most, { claim_lag, store }) => Math.max(most, claim_lag + ((store && kindOf('store', store.kind).lag) ?? 0)),
    0,
  );

/** Runs the daemon's core, with no port and no journal, until every probe has ended and its findings have settled. */
export async function survey(config: Config, timeout: Duration): Promise<Survey> {
  const clock = await systemClock();
  const daemon = await startDaemon(quickened(config), { clock, log: createLog('silent'), readOnly: true });
  const patience = PATIENCE + longestLag(config);
  let deadline = clock.now() + timeout;
  try {
    for (;;) {
      await sleep(LOOK_EVERY_MS);
      const status = daemon.status();
      const findings = diagnose(status);
      const answered = status.probes.every(({ success }) => success !== undefined);
      if (answered) deadline = Math.min(deadline, status.uptime + patience);
      const settled = answered && !findings.some(({ unsettled }) => unsettled);
      if (settled || status.uptime >= deadline) return { status, findings };
    }
  } finally {
    await daemon.stop();
  }
}
