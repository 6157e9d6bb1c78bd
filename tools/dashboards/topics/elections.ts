import type { Metric } from '../../../src/core/metric.ts';
import { leaderMetrics as leader } from '../../../src/election/metrics.ts';
import { annotation } from '../parts/dashboard.ts';
import { type Layout, type States, stat, timeline } from '../parts/panels.ts';
import { constant, countOf, firstOf, moment, overRange, per, rose, series, where } from '../parts/promql.ts';
import { elections, overlapped, overlapping, electionsInRange as seen } from './overlaps.ts';

export const MEMBER = 'election, member';
export const MEMBER_LEGEND = '{{cluster}} {{election}}/{{member}}';
const SHOWN = 4;
/** In a larger election, only those that claimed get a lane. */
const SMALL_ELECTION = 7;

export const ofElections = (metric: Metric | string, ...matchers: string[]) =>
  series(metric, 'election=~"$election"', ...matchers);

const claims = ofElections(leader.isLeader);
const tenures = ofElections(leader.tenures);
const memberUp = ofElections(leader.memberUp);

const takeovers = per(MEMBER, `changes(${tenures}[$__range] @ end())`);

const alerted = per('election', overRange('max', ofElections('ALERTS', 'alertstate="firing"')));
/** An overlap ranks by its end in Unix seconds, which puts it above any alert. */
const trouble = `${overlapped} or 1e6 * ${alerted} and ${seen} or ${per('election', takeovers, 'sum')} > 0`;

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
  const overlapLane = `label_replace(${constant(per('election', overlapping), 4)}, "member", "(overlap)", "", "")`;
  return timeline({
    ...layout,
    title: 'Who led',
    description: `Each member's own claim, in ${TROUBLED}. The red lane marks each proven overlap where it happened, however short; two green lanes at one scrape prove nothing. Of more than ${SMALL_ELECTION} members, those that never led are left out.`,
    expr: `(${ofShownMembers(memberStates(constant(rose(tenures), 1)))}) or (${ofTroubledElections(overlapLane)})`,
    anyLane: `(${shownMembers}) or ${overlapped}`,
    legend: MEMBER_LEGEND,
    states: CLAIMS,
    empty: 'No member was seen to lead',
  });
}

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

export function handoverAnnotation() {
  // A member that has already given way tells no start, so the scrape's time stands in.
  const starts = firstOf(MEMBER, moment(ofElections(leader.leading)), `timestamp(${tenures})`);
  return annotation({
    name: 'Handovers',
    expr: ofTroubledElections(where(`1000 * (${starts})`, MEMBER, rose(tenures))),
    title: '{{member}} took the lead of {{election}}',
    color: 'blue',
    exact: true,
  });
}
