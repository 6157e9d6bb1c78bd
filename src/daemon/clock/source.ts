import type { Motion } from '../../clock/motion.js';
import type { Measurement, Peer, SourceFacts } from '../../model/time-source.js';
import type { Duration } from '../../time/clock.js';

/** One source of time, as it stands at one moment. */
export interface SourceView {
  readonly labels: { readonly source: string };
  /** Or why there is none. */
  measurement: (Measurement & { age: Duration; delay?: Duration }) | string;
  smears: boolean;
  facts?: SourceFacts;
  frequency?: number;
  jitter?: Duration;
  peers?: readonly Peer[];
}

export interface Source {
  view(now: Motion): SourceView | undefined;
  stop(): void;
}

/** The `ask` and `abort` of a probe whose work takes a signal. */
export function abortable<T>(work: (signal: AbortSignal) => Promise<T>) {
  let controller: AbortController | undefined;
  return {
    ask() {
      controller = new AbortController();
      return work(controller.signal);
    },
    abort: () => controller?.abort(),
  };
}
