import { Samples } from '../../src/core/metric.ts';
import { TenureHistory } from '../../src/election/history.ts';
import { exportElection } from '../../src/election/samples.ts';
import { Election } from '../../src/election/trackers/election.ts';

// A simulated election, watched by the real trackers and exporter. All times here are true seconds.

const within = (spans, t) => spans.some(([from, to]) => t >= from && t < to);
const elapsedIn = ([from, to], t) => Math.max(0, Math.min(t, to) - from);

/** What a member with these tenures, each `[start, end, term]`, answers at `t`. `own` is its monotonic clock. */
export function claimAt(tenures, t, own = undefined) {
  const current = tenures.find(([start, end]) => t >= start && t < end);
  const begun = tenures.filter(([start]) => start <= t).slice(-8);
  const edges = own && {
    uptime: own(t),
    tenures: begun.map(([start, end, term]) => ({
      startAge: own(t) - own(start),
      endAge: end <= t ? own(t) - own(end) : undefined,
      term,
    })),
  };
  return { leader: current !== undefined, term: current?.[2], edges };
}

const ROUND_TRIP = 0.001;

/** One daemon on one host. It is driven forward by `scrape`. */
export function agent(name, truth, options) {
  const { members, interval = 0.25, fenced = false, edges = false, identity, resignsWithin, host } = options;
  const { stalls = [], freezes = [], slews = [], restarts = [], reboots = [], silent = {}, from = 0 } = options;
  const bootOf = (t) => reboots.findLast(([, up]) => t >= up)?.[1];
  const uptime = (t) =>
    (bootOf(t) === undefined ? 5000 + t : 20 + t - bootOf(t)) -
    freezes.reduce((sum, span) => sum + elapsedIn(span, t), 0) +
    slews.reduce((sum, span) => sum + span[2] * elapsedIn(span, t), 0);
  const isOff = (t) => t < from || within([...restarts, ...reboots], t);
  const isAway = (t) => isOff(t) || within(stalls, t) || within(freezes, t);

  let now = 0;
  let next = options.phase ?? 0.1;
  let election;
  const journal = [];
  const clock = { now: () => uptime(now), wall: () => now, epoch: '' };
  const rules = { interval, timeout: 2, claimLag: 0, fenced, resignsWithin, followersKnowTerm: false };

  function boot() {
    clock.epoch = `boot${bootOf(now) ?? 0}`;
    election = new Election(name, rules, clock, (event) => journal.push({ epoch: clock.epoch, event }));
    const history = journal.filter((record) => record.epoch === clock.epoch).slice(0, options.journalKeeps);
    election.restore(new TenureHistory(history).take(name, clock.now()));
    for (const member of members) election.join({ name: member, host: host ?? `${name}-${member}`, aliases: [] });
  }

  function runUntil(t) {
    for (; next + ROUND_TRIP <= t; next += interval) {
      now = next + ROUND_TRIP;
      if (isOff(next)) election = undefined;
      if (isAway(next) || isAway(now)) continue;
      if (!election) boot();
      for (const member of election.watched) {
        const value = { ...claimAt(truth[member.name], next + ROUND_TRIP / 2, edges ? uptime : undefined), identity };
        const answer = { sent: uptime(next), received: uptime(now), value };
        if (within(silent[member.name] ?? [], next)) election.miss(member);
        else {
          election.noteAnswer(member, answer);
          election.track(member, answer);
        }
      }
    }
    now = t;
  }

  return {
    journal,
    uptime,
    flush: () => election.flush(),
    /** The samples of a scrape answered at `t`, or undefined if none could be. */
    scrape(t) {
      runUntil(t);
      if (!election || isAway(t)) return undefined;
      const samples = new Samples();
      exportElection(samples, election, { expected_members: 2 }, clock);
      return [
        ['skewwatch_uptime_seconds', { epoch: clock.epoch }, clock.now()],
        ...[...samples.families].flatMap(([metric, family]) => family.map((s) => [metric.name, s.labels, s.value])),
      ];
    },
  };
}

const selector = (name, labels) =>
  `${name}{${Object.entries(labels)
    .filter(([, value]) => value !== '')
    .map(([label, value]) => `${label}=${JSON.stringify(value)}`)}}`;

/** promtool's notation for samples given by their index on its grid. */
function notation(points) {
  let position = 0;
  return points
    .map(([index, value]) => {
      const gap = index - position;
      position = index + 1;
      return gap > 0 ? `_x${gap} ${value}` : value;
    })
    .join(' ');
}

const UNUSED_BY_RULES = /overlaps_total|detection_floor|member_info|splits_total|overlap_max/;

/**
 * What Prometheus would store of one election: `{ truth, agents, prometheusStep }`. Without `agents`, each member has
 * its own. An agent may have `labels`, `partitions`, `slowScrapes` (`[at, before, after]`), `copies` and `otlp`.
 */
export function scrapedSeries(name, { truth, agents, prometheusStep = [0, 0] }, { until, interval, grid }) {
  const described = agents ?? Object.fromEntries(Object.keys(truth).map((member) => [member, {}]));
  const stored = new Map();
  const daemons = {};
  Object.entries(described).forEach(([instance, options], index) => {
    const {
      labels = {},
      copies = [{}],
      partitions = [],
      slowScrapes = [],
      otlp = false,
      scrapeTakes = 0.002,
    } = options;
    copies.forEach((copy, copyIndex) => {
      const daemon = agent(name, truth, { members: [instance], phase: 0.03 + index * 0.07, ...options });
      daemons[instance] = daemon;
      const target = { instance: `${name}/${instance}`, ...labels, ...copy };
      const period = otlp ? 60 : interval;
      let previous = new Set();
      let lastStamp = -1;
      for (let t = ((index + copyIndex) * grid) % period; t <= until; t += period) {
        const [, before = scrapeTakes / 2, after = scrapeTakes / 2] =
          slowScrapes.find(([at]) => at >= t && at < t + period) ?? [];
        const samples = within(partitions, t) ? undefined : daemon.scrape(t + before);
        const stamp = t + (t >= prometheusStep[0] ? prometheusStep[1] : 0);
        // After a backward step Prometheus refuses samples until its clock has caught up.
        if (stamp <= lastStamp) continue;
        lastStamp = stamp;
        const ownSeries =
          otlp || t >= (options.removedAt ?? Number.POSITIVE_INFINITY)
            ? []
            : [
                ['up', {}, samples ? 1 : 0],
                ['scrape_duration_seconds', {}, samples ? before + after : 0.0003],
              ];
        const current = new Map(
          [...(samples ?? []), ...ownSeries]
            .filter(([metric]) => !UNUSED_BY_RULES.test(metric))
            .map(([metric, own, value]) => [
              selector(metric, { ...own, ...(target.host && own.host && { exported_host: own.host }), ...target }),
              value,
            ]),
        );
        const ended = otlp
          ? []
          : [...previous].filter((series) => !current.has(series)).map((series) => [series, 'stale']);
        for (const [series, value] of [...current, ...ended]) {
          if (!stored.has(series)) stored.set(series, []);
          stored.get(series).push([Math.round(stamp / grid), value]);
        }
        previous = new Set(current.keys());
      }
    });
  });
  return { daemons, series: [...stored].map(([series, points]) => ({ series, values: notation(points) })) };
}
