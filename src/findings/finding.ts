import { formatDuration } from '../core/duration.ts';
import type { Duration } from '../core/time.ts';
import type { Finding } from './model.ts';

const LEVELS: readonly Finding['level'][] = ['critical', 'warning', 'unknown', 'ok'];

export const gravestFirst = (a: Finding, b: Finding): number => LEVELS.indexOf(a.level) - LEVELS.indexOf(b.level);

/** Makes the findings about one subject that need only one sentence. */
export const about =
  (subject: string) =>
  (level: Finding['level'], code: string, headline: string): Finding => ({
    level,
    code,
    subject,
    headline,
    details: [],
  });

export const unsettled = (finding: Finding): Finding => ({ ...finding, unsettled: true });

/** The whole finding as one paragraph, for an alert or a terminal. */
export const inFull = ({ headline, details, remedy }: Finding): string =>
  [headline, ...details, ...(remedy ? [remedy] : [])].join(' ');

export const signed = (seconds: Duration) => `${seconds > 0 ? '+' : ''}${formatDuration(seconds)}`;

/** As much of it as fits. The headline and the remedy stay, and details go from the end. */
export function withinBytes(finding: Finding, bytes: number): string {
  const encoder = new TextEncoder();
  const details = [...finding.details];
  while (details.length > 0 && encoder.encode(inFull({ ...finding, details })).length > bytes) details.pop();
  const text = inFull({ ...finding, details });
  return text.slice(0, encoder.encodeInto(text, new Uint8Array(bytes)).read);
}
