/** A measurement: the true value lies between the two, both included. */
export interface Bracket {
  readonly lo: number;
  readonly hi: number;
}

export const middle = ({ lo, hi }: Bracket): number => (lo + hi) / 2;

export const radius = ({ lo, hi }: Bracket): number => (hi - lo) / 2;

export const shift = ({ lo, hi }: Bracket, by: number): Bracket => ({ lo: lo + by, hi: hi + by });

export const widen = ({ lo, hi }: Bracket, by: number): Bracket => ({ lo: lo - by, hi: hi + by });

export const subtract = (a: Bracket, b: Bracket): Bracket => ({ lo: a.lo - b.hi, hi: a.hi - b.lo });

export const hull = (a: Bracket, b: Bracket): Bracket => ({ lo: Math.min(a.lo, b.lo), hi: Math.max(a.hi, b.hi) });

export function intersect(a: Bracket, b: Bracket): Bracket | undefined {
  const lo = Math.max(a.lo, b.lo);
  const hi = Math.min(a.hi, b.hi);
  return lo <= hi ? { lo, hi } : undefined;
}

/** Marzullo's algorithm: the part that the most brackets share. Undefined unless more than half of them share it. */
export function majority(brackets: Bracket[]): Bracket | undefined {
  const votes = (point: number) => brackets.filter(({ lo, hi }) => lo <= point && point <= hi).length;
  const edges = brackets.flatMap(({ lo, hi }) => [lo, hi]);
  const most = Math.max(0, ...edges.map(votes));
  if (most <= brackets.length / 2) return undefined;
  const agreed = edges.filter((edge) => votes(edge) === most);
  return { lo: Math.min(...agreed), hi: Math.max(...agreed) };
}
