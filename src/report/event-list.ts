import { formatDuration } from '../core/duration.ts';
import { count, lengthInWords, subject, verdictOn } from '../findings/words.ts';
import {
  type Bar,
  type BlindSpot,
  isClockJump,
  isSplitBrain,
  type Mark,
  type Overlap,
  type Span,
  STORE_LANE,
  type Timeline,
  touches,
} from '../fleet/model.ts';
import { hostLanes, withoutHostJumps } from './clock-marks.ts';

export interface Entry extends Span {
  where: string;
  /** It had not ended when it was last seen. */
  open?: boolean;
  /** It is about skewwatch or its journal, and no part of an incident's story. */
  routine?: boolean;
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

/** Journals never begin or end at quite the same moment, and so short a difference hides nothing. */
export const isNegligible = ({ from, to, edge }: BlindSpot): boolean => edge === true && to - from < 1;

/** All that happened in a span, oldest first. */
export function eventsIn({ groups }: Pick<Timeline, 'groups'>, span: Span): Entry[] {
  const entries: Entry[] = [];
  const hosts = hostLanes({ groups });
  for (const group of groups) {
    const add = ({ from, to }: Span, tone: Entry['tone'], text: () => string, more?: Partial<Entry>) => {
      if (touches({ from, to }, span)) entries.push({ from, to, where: group.name, tone, text, ...more });
    };
    for (const lane of group.lanes) {
      const { tenures, blind } = lane;
      const name = lane.name === STORE_LANE ? 'The store' : lane.name;
      for (const bar of tenures) add(bar, 'plain', () => describeBar(name, bar), { open: bar.open });
      let predicted: string | undefined;
      for (const mark of withoutHostJumps(lane, hosts.get(lane.host))) {
        // A prediction that stands is written down again and again.
        if (mark.type === 'prediction' && mark.at >= span.from) {
          if (mark.text === predicted) continue;
          predicted = mark.text;
        }
        const routine = mark.type === 'start' || mark.type === 'stop';
        add({ from: mark.at, to: mark.at }, toneOf(mark), () => subject(name, mark), { routine });
      }
      for (const spot of blind) {
        const text = () => `${name} could not be seen for ${formatDuration(spot.to - spot.from)}: ${spot.why}`;
        if (!isNegligible(spot)) add(spot, 'plain', text, { routine: spot.edge });
      }
    }
    for (const overlap of group.overlaps)
      add(overlap, isSplitBrain(overlap) ? 'alarm' : 'plain', () => describeOverlap(overlap), {
        open: overlap.ongoing,
      });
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
