import type { Duration } from '../core/time.ts';
import type { Measurement, Peer, SourceFacts } from './model.ts';
import type { Motion } from './trackers/motion.ts';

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
