import { chrony } from './chrony/index.ts';
import { ntpd } from './ntpd/index.ts';
import { ntpdRs } from './ntpd-rs/index.ts';
import type { AskTimeDaemon, TimeDaemonKind } from './time-daemon-kind.ts';
import { timesyncd } from './timesyncd/index.ts';

/** Every time daemon that `clock.daemon` can name, in the order in which `auto` tries them. */
export const timeDaemons: Record<string, TimeDaemonKind> = { chrony, ntpd, 'ntpd-rs': ntpdRs, timesyncd };

export const isTimeDaemon = (name: string): boolean => Object.hasOwn(timeDaemons, name);

export type TimeDaemon = TimeDaemonKind & { name: string; ask: AskTimeDaemon };

function parseDaemon(setting: string): TimeDaemon | undefined {
  const [, name = '', address] = /^([\w-]+)(?::\/\/(.+?)\/?)?$/.exec(setting) ?? [];
  const kind = isTimeDaemon(name) ? timeDaemons[name] : undefined;
  const ask = kind?.connect(address);
  return kind && ask && { ...kind, name, ask };
}

/** The daemons that `clock.daemon` stands for, in the order in which to try them. Undefined if it is no valid setting. */
export function daemonsFor(setting: string): TimeDaemon[] | undefined {
  if (setting === 'none') return [];
  const daemons = (setting === 'auto' ? Object.keys(timeDaemons) : [setting]).map(parseDaemon);
  return daemons.every((daemon) => daemon !== undefined) ? daemons : undefined;
}
