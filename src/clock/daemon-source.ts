import { ProbeError, type Reason } from '../core/probe.ts';
import type { Scheduler } from '../core/scheduler.ts';
import type { Clock, Duration } from '../core/time.ts';
import { daemonsFor, type TimeDaemon } from '../systems/time-daemons.ts';
import type { DaemonReport } from './model.ts';
import { abortable, type Source } from './source.ts';
import { DaemonOffset } from './trackers/daemon-offset.ts';
import type { Discipline } from './trackers/discipline.ts';
import type { Motion } from './trackers/motion.ts';
import { knownToSmear } from './trackers/smear.ts';

const INTERVAL: Duration = 5;
const TIMEOUT: Duration = 10;
/** A daemon that fails in one of these ways is there, though it cannot be read. */
const UNREADABLE: Reason[] = ['malformed', 'too_large', 'status', 'unauthorized'];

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
    const failures: unknown[] = [];
    for (const daemon of new Set(current ? [current.daemon, ...daemons] : daemons)) {
      if (daemon !== current?.daemon && daemon.mayRun?.() === false) continue;
      try {
        return await read(daemon, signal);
      } catch (error) {
        failures.push(error);
      }
    }
    // A host need not run a daemon. But losing one is a failure, and so is finding one that cannot be read.
    if (current) throw failures[0];
    const unreadable = failures.find((error) => error instanceof ProbeError && UNREADABLE.includes(error.reason));
    if (unreadable) throw unreadable;
    return undefined;
  }

  const probe = scheduler.add({
    probe: 'time_daemon',
    target: searching ? setting : first.name,
    interval: () => current?.daemon.interval ?? INTERVAL,
    timeout: TIMEOUT,
    ...abortable(search),
    onAnswer({ value }) {
      // If the clock stepped during the read, we cannot tell whether the answer is from before or after the step.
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
