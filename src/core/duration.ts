import type { Duration } from './time.ts';

const UNITS: Record<string, Duration> = { d: 86_400, h: 3600, m: 60, s: 1, ms: 1e-3, us: 1e-6, µs: 1e-6 };
const PART = /(\d+(?:\.\d+)?) ?(ms|us|µs|[dhms]) ?/gy;

/** Reads `250ms`, `1.5s` or `1m30s`. Anything else, a bare number included, gives undefined. */
export function parseDuration(text: string): Duration | undefined {
  let total = 0;
  const rest = text.replace(PART, (_, amount: string, unit: string) => {
    total += Number(amount) * (UNITS[unit] ?? Number.NaN);
    return '';
  });
  return text !== '' && rest === '' ? Number(total.toFixed(9)) : undefined;
}

/** For people: three significant digits, in a unit that suits the size. */
export function formatDuration(seconds: Duration): string {
  const size = Math.abs(seconds);
  const inUnit = (unit: string, scale: number) => `${Number((seconds / scale).toPrecision(3))} ${unit}`;
  if (size >= 7200) return inUnit('h', 3600);
  if (size >= 120) return inUnit('min', 60);
  if (size >= 1 || size === 0) return inUnit('s', 1);
  return size >= 1e-3 ? inUnit('ms', 1e-3) : inUnit('µs', 1e-6);
}
