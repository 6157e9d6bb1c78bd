import { stamp } from '../findings/words.ts';
import type { Span, Time } from '../fleet/model.ts';

const DAY = 86_400;
const FRACTIONS = [0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5];
const STEPS = [...FRACTIONS, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21_600, 43_200, DAY];

/** Round times across a span, at most `room` of them. */
export function ticks({ from, to }: Span, room: number): { at: Time; label: string }[] {
  const least = (to - from) / Math.max(1, room);
  const step = STEPS.find((size) => size >= least) ?? Math.ceil(least / DAY) * DAY;
  const [start, end] = step >= DAY ? [0, 10] : step >= 7200 ? [5, 16] : [11, step >= 60 ? 16 : step >= 1 ? 19 : 23];
  const first = Math.ceil(from / step);
  return Array.from({ length: Math.max(0, Math.floor(to / step) - first + 1) }, (_, index) => {
    const at = (first + index) * step;
    return { at, label: stamp(at + 1e-4).slice(start, end) };
  });
}
