import { DaemonOffset } from '../../clock/daemon-offset.js';
import type { Discipline } from '../../clock/discipline.js';
import type { Motion } from '../../clock/motion.js';
import { knownToSmear } from '../../clock/smear.js';
import type { DaemonReport } from '../../model/time-source.js';
import { daemonsFor, type TimeDaemon } from '../../systems/ntp/daemons.js';
import type { Clock, Duration } from '../../time/clock.js';
import type { Scheduler } from '../scheduler.js';
import { abortable, type Source } from './source.js';

const INTERVAL: Duration = 5;
/** Each read of timesyncd starts a process, and it has news every 32 s at the most. */
const TIMESYNCD_INTERVAL: Duration = 15;
const TIMEOUT: Duration = 10;

export interface DaemonServices {
  clock: Clock;
  scheduler: Scheduler;
  discipline: Discipline;
  check(): Motion;
  onFrequency(frequency: number): void;
}

/** Reads the local time daemon. With `auto` it stays with the one that answers, and searches again when that stops. */
export function watchTimeDaemon(setting: string, services: DaemonServices): Source | undefined {
  const { clock, scheduler, discipline, check, onFrequency } = services;
  const daemons = daemonsFor(setting) ?? [];
  const [first] = daemons;
  if (!first) return undefined;
  const searching = setting === 'auto';
  const follow = (daemon: TimeDaemon) => ({ daemon, labels: { source: daemon.name }, offset: new DaemonOffset() });
  let current = searching ? undefined : follow(first);
  let report: DaemonReport | string = 'pending';

  async function read(daemon: TimeDaemon, signal: AbortSignal) {
    const before = check();
    const answer = await daemon.ask(clock, signal);
    const motion = check();
    return { daemon, answer, motion, stepped: motion.steps !== before.steps, moved: motion.moved - before.moved };
  }

  async function search(signal: AbortSignal) {
    let failure: unknown;
    for (const daemon of new Set(current ? [current.daemon, ...daemons] : daemons)) {
      if (daemon !== current?.daemon && daemon.mayRun?.() === false) continue;
      try {
        return await read(daemon, signal);
      } catch (error) {
        failure ??= error;
      }
    }
    // Finding no daemon is an answer. Losing one is a failure.
    if (current) throw failure;
    return undefined;
  }

  const probe = scheduler.add({
    probe: 'time_daemon',
    target: searching ? setting : first.name,
    interval: () => (current?.daemon.name === 'timesyncd' ? TIMESYNCD_INTERVAL : INTERVAL),
    timeout: TIMEOUT,
    ...abortable(search),
    onAnswer({ value }) {
      // There is no telling on which side of a step the daemon answered.
      if (!value || value.stepped) return;
      const { daemon, answer, motion, moved } = value;
      const { measurement } = answer;
      if (current?.daemon !== daemon) current = follow(daemon);
      report = answer;
      onFrequency(answer.frequency ?? 0);
      const measured = typeof measurement === 'string' ? undefined : measurement;
      current.offset.observe(measured && { ...measured, error: measured.error + Math.abs(moved) }, motion);
      discipline.observeDaemon(answer, current.offset.read(motion) !== undefined);
    },
    onFailure({ reason }) {
      report = reason;
      current &&= follow(current.daemon);
      discipline.loseDaemon();
    },
  });

  return {
    stop() {
      probe.stop();
      discipline.forgetDaemon();
    },
    view(now) {
      if (!current) return undefined;
      const { labels, offset } = current;
      if (typeof report === 'string') return { labels, measurement: report, smears: false };
      const { measurement, facts } = report;
      return {
        ...report,
        labels,
        measurement: typeof measurement === 'string' ? measurement : (offset.read(now) ?? 'stale'),
        smears: facts !== undefined && knownToSmear(facts.reference),
      };
    },
  };
}
