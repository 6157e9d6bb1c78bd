import { type Bracket, middle } from '../core/bracket.ts';
import { formatDuration } from '../core/duration.ts';
import type { Duration } from '../core/time.ts';
import type { Basis, HostAlignment, Lane, Mark, Overlap, Time } from '../fleet/model.ts';
import type { Event } from '../journal/model.ts';

export const count = (amount: number, noun: string): string =>
  `${amount.toLocaleString('en')} ${noun}${amount === 1 ? '' : 's'}`;

/** No new line, and no escape sequence for a terminal. */
export const printable = (raw: string): string => raw.replace(/[\p{Cc}\p{Bidi_Control}]/gu, ' ');

/** The first few, and how many more. */
export function some(items: readonly string[], shown = 5): string {
  const parts = items.length > shown ? [...items.slice(0, shown), `${items.length - shown} more`] : items;
  return parts.length < 2 ? parts.join('') : `${parts.slice(0, -1).join(', ')} and ${parts.at(-1)}`;
}

/** `2026-03-01 14:00:31.120`, in UTC. */
export const stamp = (time: Time): string =>
  new Date(Math.max(0, Math.min(time, 2.5e11)) * 1000).toISOString().replace('T', ' ').slice(0, -1);

export const moment = (time: Time): string => `${stamp(time).slice(0, -4)} UTC`;

/** A bound is rounded outward, so that the words claim no more than the number. */
function bound(seconds: Duration, round: (value: number) => number): string {
  if (seconds <= 0) return formatDuration(0);
  const unit = seconds >= 7200 ? 3600 : seconds >= 120 ? 60 : 1;
  const grain = unit * 10 ** (Math.floor(Math.log10(seconds / unit)) - 2);
  return formatDuration(round(Number((seconds / grain).toFixed(3))) * grain);
}

export const atLeast = ({ lo }: Bracket): string => bound(lo, Math.floor);
export const atMost = ({ hi }: Bracket): string => bound(hi, Math.ceil);

export function lengthInWords({ length, ongoing, unseenStart, live }: Overlap): string {
  const unseen = ongoing ? 'no end seen' : unseenStart && 'no start seen';
  if (length.lo <= 0) return unseen ? 'for an unknown time' : `for at most ${atMost(length)}`;
  if (live) return `for at least ${atLeast(length)} so far`;
  return `for at least ${atLeast(length)}${unseen ? `, with ${unseen}` : ` and at most ${atMost(length)}`}`;
}

export function lengthInBrief({ length, ongoing, unseenStart }: Overlap): string {
  const isOpen = ongoing || unseenStart;
  if (length.lo <= 0) return isOpen ? 'length unknown' : `≤ ${atMost(length)}`;
  return isOpen ? `≥ ${atLeast(length)}` : `${atLeast(length)} to ${atMost(length)}`;
}

export const verdictOn = ({ certainty, fenced }: Overlap): string => (fenced ? `${certainty}, fenced` : certainty);

export const BASIS: Record<Basis, string> = {
  uptime: 'one monotonic clock',
  hub: "a hub's exchanges with the agents",
  prometheus: "Prometheus's scrapes",
  live: 'asking for uptimes just now',
  ntp: 'offsets measured against time sources',
  wall: 'wall clocks alone',
};

export const alignmentRow = ({ host, basis, uncertainty }: HostAlignment): string[] => [
  host,
  BASIS[basis],
  uncertainty === undefined ? 'unknown' : formatDuration(uncertainty),
];

export const named = ({ name, host }: Pick<Lane, 'name' | 'host'>): string =>
  host === undefined || host === name ? name : `${name} (on ${host})`;

/** A mark as a sentence about a lane. */
export const subject = (name: string, { text }: Pick<Mark, 'text'>): string =>
  `${name}${text.startsWith('clock') ? "'s" : text.startsWith('skewwatch') ? ':' : ''} ${text}`;

const size = (seconds: Duration) => formatDuration(Math.abs(seconds));

export const stepInWords = (seconds: Duration): string =>
  `clock stepped ${seconds < 0 ? 'back' : 'forward'} ${size(seconds)}`;

/** Only where it explains the skew. A wrong time zone, or a wrong clock on the writer, leaves this one right. */
function offsetInWords({ skew, clockOffset = 0 }: { skew: Bracket; clockOffset?: Duration }): string {
  const explains = clockOffset / middle(skew) > 0.5;
  return explains ? ` (${size(clockOffset)} ${clockOffset < 0 ? 'ahead of' : 'behind'} the observer's)` : '';
}

export type MarkEvent = Event & { type: Mark['type'] };

/** Undefined for an event of a later release. */
export function describe(event: MarkEvent): Pick<Mark, 'size' | 'text' | 'holders'> | undefined {
  const earlier = 'since' in event && event.since !== undefined ? formatDuration(event.at - event.since) : undefined;
  const when = earlier && (event.type === 'slew' ? ` over ${earlier}` : `, within the preceding ${earlier}`);
  const sized = (text: string) => ({ text: text + (when ?? ''), size: 'size' in event ? event.size : undefined });
  switch (event.type) {
    case 'start':
      return { text: `skewwatch ${event.version} started` };
    case 'stop':
      return { text: 'skewwatch stopped' };
    case 'step':
    case 'member_step':
    case 'store_step':
      return sized(stepInWords(event.size));
    case 'leap':
      return sized(`${stepInWords(event.size)} for a leap second`);
    case 'slew':
      return sized(`clock slewed ${event.size < 0 ? 'back' : 'forward'} ${size(event.size)}`);
    case 'suspend':
      return sized(`was suspended for ${size(event.size)}`);
    case 'freeze':
      return sized(`was frozen for ${size(event.size)}`);
    case 'stall':
      return sized(`skewwatch stalled for ${size(event.size)}`);
    case 'holder':
      return {
        holders: event.holders,
        text: `named ${event.holders.length > 0 ? event.holders.join(' and ') : 'nobody'} as the holder`,
      };
    case 'violation': {
      const { skew, direction } = event;
      const late = direction === 'late';
      const least = atLeast(late ? skew : { lo: -skew.hi, hi: -skew.lo });
      const early = event.fresh
        ? `refused a fresh record for at least ${least}`
        : `expired a record at least ${least} early`;
      return {
        size: late ? skew.lo : skew.hi,
        text: late ? `served a record at least ${least} past its expiry` : early,
      };
    }
    case 'prediction':
      return event.direction
        ? {
            size: middle(event.skew),
            text: `will expire records ${size(middle(event.skew))} ${event.direction}, by its clock${offsetInWords(event)}`,
          }
        : { text: event.retired ? 'is no longer watched' : 'is within its contract, by its clock' };
    case 'resurrection':
      return { text: 'served a record again after it had expired' };
    case 'missed_deletion':
      return { text: 'went on serving a deleted record' };
    default:
      return (event satisfies never) && undefined;
  }
}
