import type { DaemonReport } from '../clock/model.ts';
import type { Clock, Duration } from '../core/time.ts';

export type AskTimeDaemon = (clock: Clock, signal: AbortSignal) => Promise<DaemonReport>;

/** How to read one sort of time daemon, and what it logs. */
export interface TimeDaemonKind {
  /** How `clock.daemon` names it, for error messages. */
  usage: string;
  /** How often to read it, if not at the usual rate. */
  interval?: Duration;
  /** A cheap look at whether it runs on this host, so that `auto` need not ask every daemon all the time. */
  mayRun?(): boolean;
  /** `address` is what follows `<name>://` in `clock.daemon`. Returns undefined if that is no valid address. */
  connect(address: string | undefined): AskTimeDaemon | undefined;
  /** The lines that it writes to the system log when it steps the clock. The first group is the size, in `unit`. */
  stepMessages?: readonly { program: string; pattern: RegExp; unit: Duration }[];
}
