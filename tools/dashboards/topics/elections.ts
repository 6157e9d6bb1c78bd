import { clockMetrics } from '../../../src/clock/metrics.ts';
import type { Metric } from '../../../src/core/metric.ts';
import { recorded } from '../../../src/election/alerts/names.ts';
import { leaderMetrics as leader } from '../../../src/election/metrics.ts';
import { annotation } from '../parts/dashboard.ts';
import { type Layout, type States, stat, timeline } from '../parts/panels.ts';
import {
  before,
  constant,
  countOf,
  firstOf,
  HOST_LABELS,
  held,
  overRange,
  per,
  rose,
  series,
  toUnixMs,
  where,
  withHost,
} from '../parts/promql.ts';
import { table } from '../parts/table.ts';

export const MEMBER = 'election, member';
export const MEMBER_LEGEND = '{{cluster}} {{election}}/{{member}}';
const SHOWN = 4;
/** In a larger election, only those that claimed get a lane. */
const SMALL_ELECTION = 7;
/** A later scrape can place an overlap's end a little better. Within this many seconds it is still the same overlap. */
const SAME_END = 0.5;

export const ofElections = (metric: Metric | string, ...matchers: string[]) =>
  series(metric, 'election=~"$election"', ...matchers);

export const elections = per('election', ofElections(leader.overlaps));
const claims = ofElections(leader.isLeader);
const tenures = ofElections(leader.tenures);
const memberUp = ofElections(leader.memberUp);

/** It has a value only at an evaluation that brought new proof, so it must be read over a window. */
export const provenOverlap = ofElections(recorded.overlap);
const provenUntil = ofElections(recorded.overlapEnd);
const overlapped = per('election', overRange('max', provenOverlap));
const takeovers = per(MEMBER, `changes(${tenures}[$__range] @ end())`);

const seen = per('election', overRange('last', ofElections(leader.overlaps)));
const alerted = per('election', overRange('max', ofElections('ALERTS', 'alertstate="firing"')));
const trouble = `1e9 + ${overlapped} or 1e6 * ${alerted} and ${seen} or ${per('election', takeovers, 'sum')} > 0`;

/** Whole elections are picked, never members. Calm ones show only if there is room for all, or none is troubled. */
const mostTroubled = `topk(${SHOWN}, ${trouble}) or ${seen} and on () count(${seen}) <= ${SHOWN} or on () topk(${SHOWN}, ${seen})`;

export const TROUBLED = `the ${SHOWN} most troubled of the chosen elections`;
export const ofTroubledElections = (expr: string) => where(expr, 'election', mostTroubled);

const shownMembers = ofTroubledElections(
  firstOf(
    MEMBER,
    `${overRange('max', claims)} == 1`,
    `${takeovers} > 0`,
    where(
      overRange('last', memberUp),
      'election',
      `${per('election', per(MEMBER, overRange('last', memberUp)), 'count')} <= ${SMALL_ELECTION}`,
    ),
  ),
);

export const ofShownMembers = (expr: string) => where(expr, MEMBER, shownMembers);

export const memberHosts = per('host', ofTroubledElections(overRange('last', ofElections(leader.memberInfo))));

export const leaderCount = per('election', per(MEMBER, `${claims} unless ${ofElections(leader.alias)}`), 'sum');

export const CLAIMS: States = {
  0: ['follower', '#46505c'],
  1: ['leader', 'green'],
  2: ['no answer', 'yellow'],
  3: ['leads against the store', 'orange'],
  4: ['TWO LEADERS', 'red'],
};

/** Each member's state, as a key of `CLAIMS`. `briefly` are the states of those that were in them between two points. */
export const memberStates = (...briefly: string[]) =>
  firstOf(MEMBER, constant(`${ofElections(leader.staleClaim)} == 1`, 3), ...briefly, claims, constant(memberUp, 2));

export function memberTimeline(layout: Layout) {
  const freshProof = `${held(provenUntil)} unless ${held(provenUntil)} - ${before(provenUntil)} < ${SAME_END}`;
  const overlapLane = `label_replace(${constant(per('election', freshProof), 4)}, "member", "(overlap)", "", "")`;
  return timeline({
    ...layout,
    title: 'Who led',
    description: `Each member's own claim, in ${TROUBLED}. The red lane marks when an overlap was proven, however short; two green lanes at one scrape prove nothing. Of more than ${SMALL_ELECTION} members, those that never led are left out.`,
    expr: `(${ofShownMembers(memberStates(constant(rose(tenures), 1)))}) or (${ofTroubledElections(overlapLane)})`,
    legend: MEMBER_LEGEND,
    states: CLAIMS,
    empty: 'No member is watched',
  });
}

export const splitBrains = () =>
  stat({
    title: 'Had two leaders',
    description: 'Elections with a proven overlap in the time range, however short it was.',
    expr: countOf('election', overlapped, elections),
    levels: ['green', [1, 'red']],
    empty: 'No elections',
  });

export const leaderless = () =>
  stat({
    title: 'No known leader',
    description: 'Elections in which no member claims to lead now and no store names one. Free locks do not count.',
    expr: countOf(
      'election',
      `${elections} unless on (cluster, election) (${leaderCount} > 0 or ${ofElections(leader.normallyFree)} or ${ofElections(leader.storeHolder)} unless on (cluster, election) ${claims})`,
      elections,
    ),
    levels: ['green', [1, 'orange']],
    empty: 'No elections',
  });

export function overlapTable(layout: Layout) {
  const ownEnd = per('election', toUnixMs(ofElections(leader.overlapEnd), 'election', 'epoch'));
  const last = (metric: string) => per('election', overRange('last', ofElections(metric)));
  return table({
    ...layout,
    title: 'Proven overlaps',
    description:
      'The last in each election, newest first. Only a daemon that sees both members gives an upper bound. This proves two beliefs, not conflicting writes.',
    labels: ['election'],
    columns: [
      { title: 'Proven until', expr: `1000 * ${last(recorded.overlapEnd)}`, unit: 'dateTimeAsIso' },
      { title: 'At least', expr: last(recorded.overlap), levels: ['red'] },
      {
        title: 'At most',
        expr: `${per('election', ofElections(leader.overlapAtMost))} and abs(${ownEnd} / 1000 - ${last(recorded.overlapEnd)}) < ${SAME_END}`,
      },
    ],
    empty: 'No overlap was proven in this time range',
  });
}

export function partyTable(layout: Layout) {
  const party = `${MEMBER}, party, host`;
  const since = per(party, overRange('last', ofElections(recorded.party)));
  const steps = withHost(overRange('min', series(clockMetrics.eventSize, 'kind="step"')), 'kind', 'slot');
  return table({
    ...layout,
    title: 'Who overlapped',
    description:
      'The stale member went on claiming beside its successor. The last column is the largest backward step of its host, in the time range or the hour before.',
    labels: ['election', 'member', 'party', 'host'],
    columns: [
      {
        title: 'Rank',
        expr: `${per(party, `${overRange('last', ofElections(recorded.party, 'party="stale"'))} * 2`)} or ${since}`,
        hidden: true,
      },
      { title: 'Claimed since', expr: `1000 * ${since}`, unit: 'dateTimeAsIso' },
      {
        title: 'Host stepped',
        expr: `0 * ${since} + on (cluster, host) group_left () ${per('host', `${steps} < 0`, 'min')}`,
        levels: ['orange'],
      },
    ],
    empty: 'Nobody',
  });
}

export const overlapAnnotation = () =>
  annotation({
    name: 'Overlaps',
    expr: ofTroubledElections(`1000 * ${per('election', held(provenUntil))}`),
    title: 'Two leaders in {{election}}',
    color: 'red',
    exact: true,
  });

export function handoverAnnotation() {
  const start = ofElections(leader.tenureMark, 'mark="start"');
  const starts = toUnixMs(start, 'election', 'member', HOST_LABELS, 'server_id', 'epoch', 'slot', 'mark');
  return annotation({
    name: 'Handovers',
    expr: ofTroubledElections(where(per(MEMBER, starts), MEMBER, rose(tenures))),
    title: '{{member}} took the lead of {{election}}',
    color: 'blue',
    exact: true,
  });
}
