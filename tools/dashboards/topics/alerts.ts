import { areas, ruleGroups } from '../../../src/cli/rules/render.ts';
import { annotation } from '../parts/dashboard.ts';
import { type States, stat, timeline } from '../parts/panels.ts';
import { constant, firstOf, held, overRange, per, series, where } from '../parts/promql.ts';
import { table } from '../parts/table.ts';

const names = ruleGroups(Object.values(areas))
  .flatMap((group) => group.rules)
  .flatMap((rule) => ('alert' in rule ? [rule.alert] : []));

const SEVERITIES: States = { 1: ['warning', 'orange'], 2: ['critical', 'red'] };
const CRITICAL = 'severity="critical"';
const SUBJECT = 'alertname, election, store, member, host';
const LANE = 'alertname, election, store';
const LANES = 12;

/** Only our own alerts: Prometheus keeps everyone's in one series. */
const firing = (...matchers: string[]) =>
  series('ALERTS', 'alertstate="firing"', `alertname=~"${[...new Set(names)].sort().join('|')}"`, ...matchers);

const severity = (labels: string, read: (selector: string) => string, ...matchers: string[]) =>
  firstOf(labels, constant(read(firing(CRITICAL, ...matchers)), 2), read(firing(...matchers)));

export const alertCount = (level: 'critical' | 'warning', watched: string) =>
  stat({
    title: level === 'critical' ? 'Critical alerts' : 'Warnings',
    description: `skewwatch's ${level} alerts that are firing. They show only if this data source evaluates the rules.`,
    expr: `count(${firing(`severity="${level}"`)}) or 0 * count(${watched})`,
    levels: ['green', [1, level === 'critical' ? 'red' : 'orange']],
    empty: 'No daemons',
  });

export const alertTable = () =>
  table({
    title: 'Firing alerts',
    description: 'Critical first. Click an election, a store or a host to open its dashboard.',
    labels: [...SUBJECT.split(', '), 'instance'],
    columns: [{ title: 'Severity', expr: severity(`${SUBJECT}, instance`, String), states: SEVERITIES }],
    empty: 'No alert is firing',
  });

/** The empty alternative keeps the alerts that are about no election, or no store. */
const CHOSEN = ['election=~"$election|"', 'store=~"$store|"'];

export function alertTimeline() {
  const worst = `topk(${LANES}, ${severity(LANE, (selector) => overRange('max', selector), ...CHOSEN)})`;
  return timeline({
    title: 'Alerts',
    description: `When each alert fired, for any host or member. At most ${LANES} lanes, critical ones first.`,
    expr: where(severity(LANE, held, ...CHOSEN), LANE, worst),
    anyLane: overRange('max', firing(...CHOSEN)),
    legend: '{{cluster}} {{alertname}} {{election}}{{store}}',
    states: SEVERITIES,
    empty: 'No alert fired',
  });
}

export function alertAnnotation() {
  const now = firing(...CHOSEN);
  const begun = `${per(LANE, held(now))} unless ${per(LANE, `max_over_time(${now}[1m] offset $__interval)`)}`;
  return annotation({
    name: 'Alerts',
    // In a title, unlike a legend, Grafana writes the name of a label that is absent.
    expr: `label_join(${begun}, "alert", " ", "alertname", "election", "store")`,
    title: 'Began to fire: {{alert}}',
    color: 'purple',
  });
}
