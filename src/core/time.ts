/** Seconds. */
export type Duration = number;

/** Seconds on one time base's uptime clock. It never steps, and it runs through a suspend where the platform allows. */
export type Instant = number;

export interface Clock {
  /** Names the time base. Instants can be compared only within one epoch. */
  readonly epoch: string;
  now(): Instant;
  /** Unix seconds. A thing to measure and show; never schedule, time out or order by it. */
  wall(): number;
}

/** An answer that was true at some moment between the two instants. */
export interface Timed<T> {
  readonly sent: Instant;
  readonly received: Instant;
  readonly value: T;
}

export async function timed<T>(clock: Clock, ask: () => Promise<T>): Promise<Timed<T>> {
  const sent = clock.now();
  const value = await ask();
  return { sent, received: clock.now(), value };
}

/** chrony's fastest slew. Only a change that is faster is called a step or a freeze. */
export const FASTEST_SLEW = 1 / 12;
