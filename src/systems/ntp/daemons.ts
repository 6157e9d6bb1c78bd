import type { DaemonName, DaemonReport } from '../../model/time-source.js';
import type { Clock } from '../../time/clock.js';
import { askChrony } from '../chrony/index.js';
import { askNtpd } from '../ntpd/index.js';
import { askTimesyncd, timesyncdMayRun } from '../timesyncd/index.js';
import { parseEndpoint } from './address.js';

export interface TimeDaemon {
  name: DaemonName;
  /** A cheap look, for when the daemon is only searched for. */
  mayRun?(): boolean;
  ask(clock: Clock, signal: AbortSignal): Promise<DaemonReport>;
}

const OVER_UDP = { chrony: { port: 323, ask: askChrony }, ntpd: { port: 123, ask: askNtpd } };

function parseDaemon(setting: string): TimeDaemon | undefined {
  if (setting === 'timesyncd') return { name: setting, mayRun: timesyncdMayRun, ask: askTimesyncd };
  const [, scheme, address = '127.0.0.1'] = /^(chrony|ntpd)(?::\/\/([^/]+)\/?)?$/.exec(setting) ?? [];
  if (scheme !== 'chrony' && scheme !== 'ntpd') return undefined;
  const { port, ask } = OVER_UDP[scheme];
  const endpoint = parseEndpoint(address, port);
  return endpoint && { name: scheme, ask: (clock, signal) => ask(endpoint, signal, clock) };
}

/** The daemons that `clock.daemon` stands for, in the order in which to try them. Undefined if it is no valid setting. */
export function daemonsFor(setting: string): TimeDaemon[] | undefined {
  if (setting === 'none') return [];
  const daemons = (setting === 'auto' ? ['chrony', 'ntpd', 'timesyncd'] : [setting]).map(parseDaemon);
  return daemons.every((daemon) => daemon !== undefined) ? daemons : undefined;
}
