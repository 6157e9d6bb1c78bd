import { diagnose } from '../daemon/diagnose.ts';
import { gravestFirst } from '../findings/finding.ts';
import type { Finding } from '../findings/model.ts';
import { thresholds } from '../findings/thresholds.ts';
import { some } from '../findings/words.ts';
import { Evidence } from '../fleet/evidence.ts';
import { JournalReader } from '../fleet/journal-reader.ts';
import { merge } from '../fleet/merge.ts';
import type { Time, Timeline } from '../fleet/model.ts';
import type { StatusReply } from '../journal/model.ts';
import { findingsIn } from '../report/findings.ts';
import { silentAgents, unreadJournal } from '../report/sources/daemon-api.ts';
import { isAllClear, keyOf, RECENT } from './finding-list.ts';
import type { History } from './history.ts';

/** All that the daemon's page shows at one moment. */
export interface Overview {
  evidence: Evidence;
  timeline: Timeline;
  /** What is wrong now or was at any time on record, the worst first. */
  faults: Finding[];
  /** The verdict on the present, with its notes. */
  present: Finding[];
  /** From when on the journal has been read whole. */
  readFrom: Time;
  /** What can be said of the last hour, for the elections and for each store that have no fault on record at all. */
  allClear(): Finding[];
}

/** One fault on a thousand hosts is one finding. */
export function folded(findings: readonly Finding[]): Finding[] {
  const alike = Map.groupBy(findings, ({ level, code, headline, focus }) => (focus ? {} : level + code + headline));
  return [...alike.values()].map((same) => {
    const [first] = same as [Finding];
    if (same.length === 1) return first;
    const subjects = same.map(({ subject }) => subject);
    const rest = subjects.length > 3 ? [`All of them: ${some(subjects, 200)}.`] : [];
    return { ...first, subject: some(subjects, 3), details: [...first.details, ...rest] };
  });
}

export function overviewOf(status: StatusReply, history: History, now: Time): Overview {
  const evidence = new Evidence();
  const reader = new JournalReader(evidence, {
    record: history.hasOlder ? 'the loaded part of the journal' : undefined,
  });
  const { first, records, unsaved } = history;
  for (const record of records) reader.add(record);
  reader.finish({ sent: now, received: now, value: status });
  evidence.gaps.push(...silentAgents(status), ...unreadJournal(status.host, first, unsaved));
  if (unsaved.length > 0) evidence.gaps.push("The journal's disk takes no writes. New events are in memory only.");
  if (history.hasOlder && history.hasOlderGrave)
    evidence.gaps.push('The oldest faults in the journal are not loaded. Choose All on the timeline to load them.');
  const timeline = merge(evidence);

  const present = diagnose(status);
  const past = findingsIn(timeline);
  const pastFaults = past.filter((finding) => finding.level !== 'ok' && !isAllClear(finding));
  // The journal's account of an overlap also tells what could not be seen of it.
  const onRecord = new Set(pastFaults.map(keyOf));
  const presentFaults: Finding[] = [];
  for (const finding of present) {
    if (finding.level === 'ok' || onRecord.has(keyOf(finding))) continue;
    // What a store's member does now is one more line of the finding about that store.
    const ofStore =
      finding.code.startsWith('expires_') &&
      pastFaults.find(({ subject, level }) => level === finding.level && finding.subject.startsWith(`${subject}/`));
    if (!ofStore) presentFaults.push(finding);
    else {
      ofStore.details.push(`Still so on ${finding.subject.slice(ofStore.subject.length + 1)}: ${finding.headline}.`);
      ofStore.focus &&= { ...ofStore.focus, to: now };
    }
  }
  // Of equal levels the latest comes first, and an overlap for as long as its alert fires.
  const endOf = ({ focus, overlap }: Finding) => (focus?.to ?? now) + (overlap ? thresholds.overlapHold : 0);
  return {
    evidence,
    timeline,
    present,
    faults: [...folded(presentFaults), ...pastFaults].sort((a, b) => gravestFirst(a, b) || endOf(b) - endOf(a)),
    readFrom: history.hasOlder && first ? evidence.base(first.epoch).time(first.uptime) : -Infinity,
    allClear() {
      const faultless = new Set(past.filter(isAllClear).map(keyOf));
      if (!timeline.groups.some(({ kind }) => kind === 'election')) faultless.delete('no_overlap elections');
      if (faultless.size === 0) return [];
      const from = now - RECENT;
      const recent = timeline.from < from ? findingsIn(merge(evidence, { from })) : past;
      return recent.filter((finding) => faultless.has(keyOf(finding)));
    },
  };
}
