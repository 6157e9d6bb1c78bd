import { counter, gauge } from '../metric.js';

export const clockMetrics = {
  ntpOffset: gauge(
    'skewwatch_ntp_offset_seconds',
    ['source'],
    'Reference minus local clock: positive means that the local clock is behind.',
  ),
  offset: gauge('skewwatch_clock_offset_seconds', [], 'The verdict over all sources: reference minus local clock.'),
  errorBound: gauge('skewwatch_clock_error_bound_seconds', [], 'The true offset lies within this much of the verdict.'),
  steps: counter('skewwatch_clock_steps_total', ['direction'], 'Steps of the wall clock, forward or backward.'),
  lastStep: gauge('skewwatch_clock_last_step_seconds', [], 'The last step, new minus old: negative is backward.'),
};
