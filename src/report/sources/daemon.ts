import { ProbeError } from '../../core/probe.ts';
import type { Duration } from '../../core/time.ts';
import type { Evidence } from '../../fleet/evidence.ts';
import { JournalReader } from '../../fleet/journal-reader.ts';
import type { ClusterLabels } from '../../fleet/model.ts';
import type { StoredRecord } from '../../journal/model.ts';
import { type Ask, askBackward, askStatus, silentAgents, unreadJournal } from './daemon-api.ts';

/** Reads a running daemon's journal as far back as `age`. With `host`, a daemon of another host is refused. */
export async function readDaemon(
  evidence: Evidence,
  ask: Ask,
  age: Duration,
  clusterOf: (host: string) => ClusterLabels | undefined,
  host?: string,
): Promise<void> {
  const { value: first } = await askStatus(ask);
  if (host !== undefined && first.host !== host) {
    throw new ProbeError(
      'not_found',
      "another host's daemon answers there; run the report where Prometheus's addresses hold",
    );
  }
  // Uptimes alone give a record's least age: each earlier boot ended before the next began.
  let newer = { epoch: first.epoch, uptime: first.uptime };
  let leastAge = 0;
  const isOldEnough = (page: StoredRecord[]) => {
    for (const record of page.toReversed()) {
      leastAge += record.epoch === newer.epoch ? newer.uptime - record.uptime : 0;
      newer = record;
    }
    return leastAge > age;
  };
  const { records, unsaved = [] } = await askBackward(ask, isOldEnough);
  // The quickest of a few readings pins the daemon's uptime best.
  const readings = [await askStatus(ask)];
  // A hub's status is large, and its exchanges place the agents better than this could.
  if (!first.agents) readings.push(await askStatus(ask), await askStatus(ask));
  const [present] = readings.sort((a, b) => a.received - a.sent - (b.received - b.sent));
  const reader = new JournalReader(evidence, { cluster: clusterOf(first.host) });
  for (const record of records.concat(unsaved)) reader.add(record);
  reader.finish(present);
  evidence.gaps.push(...silentAgents(present?.value ?? first), ...unreadJournal(first.host, records[0], unsaved));
}
