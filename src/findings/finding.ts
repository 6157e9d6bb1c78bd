import { formatDuration } from '../core/duration.ts';
import type { Duration } from '../core/time.ts';

export interface Finding {
  /** A note does not change the verdict. */
  level: 'fault' | 'unknown' | 'note';
  /** Short and stable, for scripts. For a failed probe, its reason. */
  code: string;
  subject: string;
  /** What is wrong, and what to do. */
  message: string;
  /** Another look may clear it or prove it, as in the middle of a handover. */
  unsettled?: true;
}

export const EXIT_CODES = { healthy: 0, fault: 1, unknown: 2 } as const;

export function verdictOf(findings: readonly Finding[]): keyof typeof EXIT_CODES {
  return (['fault', 'unknown'] as const).find((level) => findings.some((each) => each.level === level)) ?? 'healthy';
}

/** Makes the findings about one subject. */
export const about =
  (subject: string) =>
  (level: Finding['level'], code: string, message: string): Finding => ({ level, code, subject, message });

export const unsettled = (finding: Finding): Finding => ({ ...finding, unsettled: true });

export const signed = (seconds: Duration) => `${seconds > 0 ? '+' : ''}${formatDuration(seconds)}`;
