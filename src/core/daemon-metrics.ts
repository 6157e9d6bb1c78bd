import { counter, gauge } from './metric.ts';

const PROBE = ['probe', 'target'] as const;

export const daemonMetrics = {
  buildInfo: gauge('skewwatch_build_info', ['version', 'node_version'], 'Always 1.'),
  hostInfo: gauge('skewwatch_daemon_info', ['host'], 'Always 1. Names the host whose clock this daemon watches.'),
  uptime: gauge(
    'skewwatch_uptime_seconds',
    ['epoch'],
    'The clock that tenure edges are given on. On Linux, time since boot.',
  ),
  reloadSuccess: gauge('skewwatch_config_last_reload_successful', [], 'Whether the last reload of the config worked.'),
  probeSuccess: gauge(
    'skewwatch_probe_success',
    PROBE,
    'Whether the last run of this background probe gave an answer. For the probes of an election, this and the age also have `election`.',
  ),
  probeDuration: gauge('skewwatch_probe_duration_seconds', PROBE, 'How long the last run took.'),
  probeAge: gauge('skewwatch_probe_age_seconds', PROBE, 'Time since the last answer, or since the probe was set up.'),
  probeFailures: counter('skewwatch_probe_failures_total', [...PROBE, 'reason'], 'Runs that gave no answer.'),
  probeRuns: counter('skewwatch_probe_runs_total', [], 'Runs of all probes.'),
  missedRounds: counter('skewwatch_probe_missed_rounds_total', [], 'Rounds skipped because the daemon was late.'),
  cpu: counter('process_cpu_seconds_total', [], 'User and system CPU time.'),
  residentMemory: gauge('process_resident_memory_bytes', [], 'Resident memory.'),
  startTime: gauge('process_start_time_seconds', [], 'Unix time of the start, as the wall clock read then.'),
  openFds: gauge('process_open_fds', [], 'Open file descriptors. Linux only.'),
  heapUsed: gauge('nodejs_heap_size_used_bytes', [], 'JavaScript heap in use.'),
};
