import { counter, gauge } from '../core/metric.ts';

export const journalMetrics = {
  writable: gauge('skewwatch_journal_writable', [], "Whether the journal's disk takes writes."),
  bytes: gauge('skewwatch_journal_size_bytes', [], "The size of the journal's files."),
  events: counter('skewwatch_journal_events_total', [], 'Events handed to the journal.'),
  dropped: counter(
    'skewwatch_journal_dropped_events_total',
    [],
    'Events left out: short blind spots in a storm of them, or the oldest of too many that waited for the disk.',
  ),
};
