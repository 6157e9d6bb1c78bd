import { formatDuration } from '../core/duration.ts';
import { count, lengthInWords, subject, verdictOn } from '../findings/words.ts';
import {
  type Bar,
  type Group,
  isClockJump,
  isSplitBrain,
  type Mark,
  type Overlap,
  type Span,
  STORE_LANE,
  type Timeline,
  touches,
} from '../fleet/model.ts';

export interface Entry extends Span {
  group: Group;
  tone: 'alarm' | 'clock' | 'plain';
  /** Put into words only when it is shown. */
  text(): string;
}

export const toneOf = (mark: Mark): Entry['tone'] =>
  isClockJump(mark) ? 'clock' : mark.type === 'violation' ? 'alarm' : 'plain';

export const describeBar = (name: string, { from, to, term, open }: Bar): string =>
  `${name} led${term === undefined ? '' : ` in term ${term}`} for ${formatDuration(to - from)}${open ? ', and had not stopped when last seen' : ''}`;

export const describeOverlap = (overlap: Overlap): string =>
  `${overlap.members.join(' and ')} ${overlap.certainty === 'proven' ? 'both led' : 'may both have led'} ${lengthInWords(overlap)} (${verdictOn(overlap)})`;

/** All that happened in a span, oldest first. */
export function eventsIn({ groups }: Pick<Timeline, 'groups'>, span: Span): Entry[] {
  const entries: Entry[] = [];
  for (const group of groups) {
    const add = (from: number, to: number, tone: Entry['tone'], text: () => string) => {
      if (touches({ from, to }, span)) entries.push({ from, to, group, tone, text });
    };
    for (const { name: lane, tenures, marks, blind } of group.lanes) {
      const name = lane === STORE_LANE ? 'The store' : lane;
      for (const bar of tenures) add(bar.from, bar.to, 'plain', () => describeBar(name, bar));
      for (const mark of marks) add(mark.at, mark.at, toneOf(mark), () => subject(name, mark));
      for (const { from, to, why } of blind)
        add(from, to, 'plain', () => `${name} could not be seen for ${formatDuration(to - from)}: ${why}`);
    }
    for (const overlap of group.overlaps)
      add(overlap.from, overlap.to, isSplitBrain(overlap) ? 'alarm' : 'plain', () => describeOverlap(overlap));
  }
  return entries.sort((a, b) => a.from - b.from);
}

/** At most `limit` entries, oldest first. Alarms are kept before clock jumps, those before the rest, and new before old. */
export function abridge(entries: Entry[], limit: number): { shown: Entry[]; note?: string } {
  if (entries.length <= limit) return { shown: entries };
  const tones: Entry['tone'][] = ['plain', 'clock', 'alarm'];
  const ranked = tones.flatMap((tone) =>
    entries.filter((entry) => entry.tone === tone).slice(-limit / (tone === 'plain' ? 1 : 2.5)),
  );
  const shown = ranked.slice(-limit).sort((a, b) => a.from - b.from);
  return { shown, note: `The gravest and latest ${shown.length} of ${count(entries.length, 'event')}.` };
}
