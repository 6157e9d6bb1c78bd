import { clockMetrics } from '../../clock/metrics.ts';
import { daemonMetrics } from '../../core/daemon-metrics.ts';
import { ofOneBoot, promDuration, type RuleContext } from '../../core/rule.ts';
import { leaderMetrics } from '../metrics.ts';
import { recorded } from './names.ts';

const EVENT_SIZE = 'skewwatch:clock_event_size_seconds';
const EVENT_TIME = 'skewwatch:clock_event_timestamp_seconds';
/** A smaller event explains no overlap. */
const SMALLEST_CAUSE = 0.001;
/** An event is dated when it is noticed, and a tenure when it is first seen. */
const DATING_SLACK = 2;
/** A freeze shows only at the next scrape or NTP sample. */
const FREEZE_SLACK = 120;

/** A query in a Go template. `%[n]s` is the nth argument; label values go in through `%q`, so they stay text. */
const query = (expr: string, ...args: string[]) =>
  `query (printf \`${expr.replace(/\n\s+/g, ' ')}\` ${args.join(' ')})`;

/** What changes while the alert fires goes in annotations, so that one incident stays one alert. */
export function pageText({ scope, thresholds }: RuleContext<'split_brain_hold'>) {
  const hold = promDuration(thresholds.split_brain_hold);
  const matchers = (variable: string, label: string, value: string) =>
    `{{ ${variable} := printf "${[label, ...scope].map((name) => `${name}=%q`).join(',')}" ${[value, ...scope.map((name) => `$labels.${name}`)].join(' ')} }}`;
  const election = matchers('$election', 'election', '$labels.election');
  const watched = (host: string) => query(`last_over_time(${daemonMetrics.hostInfo.name}{%s}[${hold}])`, host);
  // Where a target has a `host` label of its own, ours is called `exported_host`.
  const host = `${matchers('$host', 'host', '.Labels.host')}${matchers('$renamed', 'exported_host', '.Labels.host')}{{ if ${watched('$renamed')} }}{{ $host = $renamed }}{{ end }}`;
  const stale = query(`topk(1, ${recorded.party}{%s,party="stale"})`, '$election');
  const until = `scalar(last_over_time(${recorded.overlapEnd}{%[2]s}[${hold}]))`;

  const members = `{{ range $i, $m := ${query(`count by (member) (${recorded.party}{%s})`, '$election')} | sortByLabel "member" }}{{ if $i }}, {{ end }}{{ $m.Labels.member }}{{ end }}`;

  const state = [
    `{{ if gt (len (${query(`count by (member) (${leaderMetrics.tenureOpen.name}{%s} == 1)`, '$election')})) 1 }}It is still going on.`,
    `{{ else if ${query(`${leaderMetrics.isLeader.name}{%s,member=%q}`, '$election', '$member')} }}It is over.`,
    '{{ else }}{{ $member }} cannot be seen now, so it may still be going on.{{ end }}',
  ].join('');

  const eventsOf = (matchers: string, size: string, time: (kinds?: string) => string) =>
    query(
      `max by (kind, slot) (${size}{%[1]s} and topk(3, abs(${size}{%[1]s}) >= ${SMALLEST_CAUSE}
      and ${time()} >= %[3]f - ${DATING_SLACK}
      and (${time()} <= ${until} + ${DATING_SLACK} or ${time(',kind=~"freeze|slew"')} <= ${until} + ${FREEZE_SLACK})))`,
      matchers,
      '$election',
      '$since',
    );
  const recordedEvents = eventsOf('$host', EVENT_SIZE, (kinds = '') => `${EVENT_TIME}{%[1]s${kinds}}`);
  // The clock rules are another group, which may not yet have seen the scrape that brought the proof.
  const uptime = `${daemonMetrics.uptime.name}{%[1]s}`;
  const scrapedEvents = eventsOf(
    '$target',
    clockMetrics.eventSize.name,
    (kinds = '') =>
      `(${clockMetrics.eventUptime.name}{%[1]s${kinds}} + ignoring (kind, slot, epoch) group_left () ${ofOneBoot(`timestamp(${uptime}) - ${uptime}`)})`,
  );
  const scrapedAt = `timestamp(${daemonMetrics.hostInfo.name}{%[1]s})`;
  const heardSince = query(`${scrapedAt} unless ${scrapedAt} < ${until} - %[3]f`, '$host', '$election', '$value');
  const stepAge = `${leaderMetrics.clockStepAge.name}{%[2]s,member=%[1]q}`;
  const ownStep = query(
    `${leaderMetrics.clockStep.name}{%[2]s,member=%[1]q}
    and (timestamp(${stepAge}) - ${stepAge} >= %[3]f) <= ${until} + ${DATING_SLACK}`,
    '$member',
    '$election',
    '$since',
  );
  const cause = [
    `{{ $since := .Value }}{{ $events := ${recordedEvents} }}{{ $steps := ${ownStep} }}`,
    `{{ range ${watched('$host')} }}${matchers('$target', 'instance', '.Labels.instance')}`,
    `{{ if not $events }}{{ $events = ${scrapedEvents} }}{{ end }}{{ end }}`,
    '{{ if and .Labels.host $events }}Likely cause: {{ range $i, $e := $events }}{{ if $i }} and {{ end }}',
    'a {{ if eq $e.Labels.kind "step" "slew" }}clock {{ end }}{{ $e.Labels.kind }} of {{ humanizeDuration $e.Value }}{{ end }}',
    ' on its host {{ .Labels.host }} during its tenure.',
    '{{ else if $steps }}Likely cause: a clock step of {{ $steps | first | value | humanizeDuration }} on {{ $member }} during its tenure.',
    `{{ else if not .Labels.host }}Its host is not known, so its clock is not watched; set "host" on the member.`,
    `{{ else if ${heardSince} }}`,
    'Its host {{ .Labels.host }} is watched, and no clock step, suspend or freeze was seen there during its tenure.',
    `{{ else if ${watched('$host')} }}`,
    'Its host {{ .Labels.host }} is watched, but was not scraped since the overlap began, so the cause is not known yet.',
    '{{ else }}Its host {{ .Labels.host }} is not watched, so a clock fault there would not be seen.{{ end }}',
  ].join('');

  return {
    description: [
      `${election}In election {{ $labels.election }}, members ${members} led at once for at least {{ humanizeDuration $value }}.`,
      `{{ range ${stale} }}{{ $member := .Labels.member }}${host}`,
      ` The stale one is {{ $member }}. ${state} ${cause}{{ end }}`,
    ].join(''),
    annotations: { stale_member: `${election}{{ range ${stale} }}{{ .Labels.member }}{{ end }}` },
  };
}
