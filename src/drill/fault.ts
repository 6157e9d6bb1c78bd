import { formatDuration, parseDuration } from '../core/duration.ts';
import { UserError } from '../core/user-error.ts';
import type { Fault, FaultKind } from './model.ts';

export const FAULT_NAMES: Record<FaultKind, string> = {
  cut: 'cut',
  pause: 'pause',
  backward_step: 'backward step',
  forward_step: 'forward step',
};

export const faultInWords = ({ kind, size }: Fault): string => `${FAULT_NAMES[kind]} of ${formatDuration(size)}`;

/** Reads the value of `--fault`. */
export function parseFault(text: string): Fault {
  const [, name, duration = ''] = /^(step=[+-]|pause=|cut=)(.+)$/.exec(text) ?? [];
  const kinds: Record<string, FaultKind> = {
    'step=-': 'backward_step',
    'step=+': 'forward_step',
    'pause=': 'pause',
    'cut=': 'cut',
  };
  const [kind, size] = [kinds[name ?? ''], parseDuration(duration)];
  if (!kind || size === undefined)
    throw new UserError('--fault: expected one like step=-2s, step=+2s, pause=15s or cut=15s');
  if (size < 0.01 || size > 86_400) throw new UserError('--fault: expected a size between 10ms and 24h');
  return { kind, size };
}
