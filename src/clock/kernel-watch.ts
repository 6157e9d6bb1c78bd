import { NO_LABELS, type Samples } from '../core/metric.ts';
import type { Scheduler } from '../core/scheduler.ts';
import type { Duration } from '../core/time.ts';
import type { Libc } from '../systems/kernel/libc.ts';
import { kernelStateReader, readClocksource } from '../systems/kernel/timex.ts';
import { clockMetrics } from './metrics.ts';
import type { KernelState } from './model.ts';
import type { Discipline } from './trackers/discipline.ts';

const INTERVAL: Duration = 2;

/** Reads the kernel's own account of the clock. Its offset is never a source: under chrony it is always 0. */
export function watchKernel(libc: Libc | undefined, scheduler: Scheduler, discipline: Discipline) {
  const readState = libc && kernelStateReader(libc);
  let state: KernelState | undefined;
  let labels: { clocksource: string } | undefined;

  function read() {
    state = readState?.();
    if (state) discipline.observeKernel(state.maxError);
    const clocksource = readClocksource();
    if (clocksource !== labels?.clocksource) labels = clocksource ? { clocksource } : undefined;
  }

  const { stop } = scheduler.add({
    probe: 'clock',
    target: 'kernel',
    interval: INTERVAL,
    timeout: INTERVAL,
    ask: async () => read(),
    abort() {},
    onAnswer() {},
  });

  return {
    stop,
    collect(samples: Samples): void {
      if (labels) samples.add(clockMetrics.clocksource, labels, 1);
      if (!state) return;
      samples.add(clockMetrics.kernelSynchronised, NO_LABELS, state.synchronised);
      samples.add(clockMetrics.kernelMaxError, NO_LABELS, state.maxError);
      samples.add(clockMetrics.kernelEstimatedError, NO_LABELS, state.estimatedError);
      samples.add(clockMetrics.kernelOffset, NO_LABELS, state.pllOffset);
      samples.add(clockMetrics.kernelFrequency, NO_LABELS, state.frequency);
      samples.add(clockMetrics.kernelTai, NO_LABELS, state.taiOffset);
      samples.add(clockMetrics.kernelLeap, NO_LABELS, state.leap);
    },
  };
}
