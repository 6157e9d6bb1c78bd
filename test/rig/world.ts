import { Samples } from '../../src/core/metric.ts';
import { TenureHistory } from '../../src/election/history.ts';
import { exportElection } from '../../src/election/samples.ts';
import { electionStatus } from '../../src/election/status.ts';
import { Election } from '../../src/election/trackers/election.ts';
import { Follower } from '../../src/fleet/follower.ts';
import { Judge } from '../../src/fleet/judge.ts';
import { incidentsIn } from '../../src/fleet/observers.ts';
import { VerdictSamples } from '../../src/fleet/samples.ts';
import { Feed } from '../../src/journal/feed.ts';
import { T0 } from './journals.ts';

// A simulated election, watched by the real trackers, feed, follower and judge. All times here are true seconds.

const within = (spans, t) => spans.some(([from, to]) => t >= from && t < to);
const elapsedIn = ([from, to], t) => Math.max(0, Math.min(t, to) - from);
const copy = (value) => JSON.parse(JSON.stringify(value));

/** What a member with these tenures, each `[start, end, term]`, answers at `t`. `own` is its monotonic clock. */
export function claimAt(tenures, t, own = undefined) {
  const current = tenures.find(([start, end]) => t >= start && t < end);
  const begun = own && tenures.filter(([start]) => start <= t).slice(-8);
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

/**
 * One daemon on one host. It watches `members`, and follows `agents` if it is a hub. Spans are `[from, to]`:
 * `stalls`, `freezes`, `restarts`, `reboots`, `partitions` (from hubs), `fullDisk`, and `silent` for each member.
 * A restart is a crash unless it `stopsCleanly`. `store(t)` gives the holders that its store names.
 * At `movesAt` it gets a new address.
 * `slews` add a rate, `steps` are `[at, size]`, and `wipes` are the moments at which its journal is lost.
 */
class Daemon {
  journal = [];
  agents = [];
  #t = 0;
  #stepsSeen = 0;
  #runs = 0;

  constructor(name, truth, options) {
    this.name = name;
    this.truth = truth;
    const spans = { stalls: [], freezes: [], slews: [], restarts: [], reboots: [], partitions: [], fullDisk: [] };
    this.options = { members: [], interval: 0.25, silent: {}, steps: [], wipes: [], from: 0, ...spans, ...options };
    this.host = options.host ?? `host-${name}`;
    this.clock = { now: () => this.uptime(this.#t), wall: () => this.wall(this.#t), epoch: '' };
    this.config = { kind: 'http', expected_members: 2, fenced: options.fenced ?? false, ...options.config };
  }

  #bootOf = (t) => this.options.reboots.findLast(([, up]) => t >= up)?.[1];
  #lost = (t) =>
    this.options.freezes.reduce((sum, span) => sum + elapsedIn(span, t), 0) -
    this.options.slews.reduce((sum, span) => sum + span[2] * elapsedIn(span, t), 0);

  uptime = (t) =>
    (this.#bootOf(t) === undefined ? 5000 * this.name.length + t : 20 + t - this.#bootOf(t)) - this.#lost(t);
  wall = (t) =>
    T0 +
    t -
    this.#lost(t) +
    (this.options.ahead ?? 0) +
    this.options.steps.reduce((sum, [at, size]) => sum + (t >= at ? size : 0), 0);
  isOff = (t) => t < this.options.from || within(this.options.restarts, t) || within(this.options.reboots, t);
  isAway = (t) => this.isOff(t) || within(this.options.stalls, t) || within(this.options.freezes, t);

  #emit = (event) => {
    const { epoch } = this.clock;
    const record = copy({ host: this.host, epoch, uptime: this.clock.now(), wall: this.clock.wall(), event });
    if (!within(this.options.fullDisk, this.#t)) this.journal.push({ seq: this.journal.length + 1, ...record });
    this.feed.add(record);
    this.judge.reader.add(record);
  };

  #start() {
    const { members, interval, fenced = false, resignsWithin, journalKeeps, wipes, normallyFree } = this.options;
    const { clock } = this;
    clock.epoch = `${this.name}-boot${this.#bootOf(this.#t) ?? 0}`;
    this.id = `${this.name}-run${++this.#runs}`;
    if (wipes.some((at) => at <= this.#t && at > (this.startedAt ?? 0))) this.journal = [];
    this.startedAt = this.#t;
    this.journal = this.journal.slice(0, journalKeeps);
    this.judgeId = this.journal.findLast(({ event }) => event.judge)?.event.judge ?? this.id;
    const history = this.journal.filter(({ epoch }) => epoch === clock.epoch);
    const read = async ({ before = Infinity, limit }) => {
      const older = this.journal.filter(({ seq }) => seq < before);
      const entries = older.slice(-limit).map((record) => ({ seq: record.seq, json: JSON.stringify(record) }));
      return { entries, more: older.length > limit };
    };
    this.feed = new Feed({ history, read });
    const elections = new Map();
    this.judge = new Judge({
      clock,
      elections,
      emit: this.#emit,
      witnessWait: () => (this.agents.length > 0 ? 2.5 : 0),
    });
    this.verdicts = new VerdictSamples(this.judge);
    for (const record of this.journal) this.judge.reader.add(record);
    this.#emit({ type: 'start', at: clock.now(), version: 'test', judge: this.judgeId });
    this.followers = this.agents.map(
      (agent) => new Follower(agent.name, agent.options.cluster, this.judge, this.#emit),
    );
    const shortestTenure = normallyFree ? 0 : 3;
    const rules = { interval, timeout: 2, claimLag: 0, shortestTenure, expectedMembers: 2, fenced, resignsWithin };
    if (this.options.store) rules.store = { interval, lag: 0 };
    this.election = members.length > 0 ? new Election('billing', rules, clock, this.#emit) : undefined;
    if (!this.election) return;
    elections.set('billing', () => electionStatus(this.election, this.config, clock));
    const earlierBoots = this.journal.filter(({ epoch }) => epoch !== clock.epoch);
    this.election.restore(new TenureHistory({ history, earlierBoots, clock }).take('billing', clock.now()));
    const hostOf = (member) => (members.length === 1 ? this.host : `host-${member}`);
    for (const member of members) this.election.join({ name: member, host: hostOf(member), aliases: [`id-${member}`] });
  }

  /** Brings the daemon to a moment. Returns false if it can do nothing then. */
  wake(t) {
    if (this.isOff(t) && this.judge && this.options.stopsCleanly) this.election?.flush();
    if (this.isOff(t)) this.judge = undefined;
    if (this.isAway(t)) return false;
    this.#t = Math.max(t, this.#t);
    if (!this.judge) this.#start();
    for (const [at, size] of this.options.steps.slice(this.#stepsSeen).filter(([at]) => at <= t)) {
      this.#stepsSeen++;
      this.#emit({ type: 'step', at: this.uptime(at), size });
    }
    return true;
  }

  /** Asks one member at `sent`. It answers at `answered`, and the daemon has the answer at `received`. */
  ask(name, sent, answered, received) {
    if (this.isAway(sent) || !this.wake(received) || sent < this.startedAt - ROUND_TRIP * 2) return;
    const { edges, identity, silent, claim } = this.options;
    const member = this.election.members.get(name);
    const holders = this.options.store?.(answered);
    if (holders)
      this.election.noteStore({ sent: this.uptime(sent), received: this.uptime(received), value: { holders } });
    if (within(silent[name] ?? [], sent)) return this.election.miss(member);
    const value = {
      ...claimAt(this.truth[name], answered, edges ? this.uptime : undefined),
      identity,
      ...claim?.(name, answered),
    };
    const answer = { sent: this.uptime(sent), received: this.uptime(received), value };
    this.election.noteAnswer(member, answer);
    this.election.track(member, answer);
  }

  followAnew(place) {
    const { name, options } = this.agents[place];
    if (this.followers[place].name !== name) return;
    this.followers[place].retire(this.clock.now());
    this.followers[place] = new Follower(`${name}-moved`, options.cluster, this.judge, this.#emit);
  }

  ownStatus() {
    const { host, clock, election } = this;
    const elections = election ? [electionStatus(election, this.config, clock)] : [];
    return {
      host,
      epoch: clock.epoch,
      judge: this.agents.length > 0 ? undefined : this.judgeId,
      uptime: clock.now(),
      wall: clock.wall(),
      clock: { sources: [] },
      elections,
      ttl: [],
      probes: [],
    };
  }

  status() {
    const agents = this.agents.length > 0 ? this.followers.map((each) => each.status(this.clock.now(), 9)) : undefined;
    return { ...this.ownStatus(), agents, judgements: this.judge.judgements() };
  }

  async reply(cursor) {
    const fetched = this.feed.has(cursor) ? [] : await this.feed.fetch(cursor);
    const status = { ...this.ownStatus(), incidents: incidentsIn(this.judge.judgements()) };
    return copy({ daemon: this.id, status, ...this.feed.after(cursor, fetched) });
  }

  /** What a scrape gives, each sample as `{ name, labels, value }`. */
  samples() {
    const samples = new Samples();
    if (this.election) exportElection(samples, this.election, this.config, this.clock);
    this.verdicts.collect(samples, this.status());
    return [...samples.families].flatMap(([{ name }, family]) => family.map((sample) => ({ name, ...sample })));
  }
}

/**
 * Plays `{ truth, agents, hubs }` until a moment. Without `agents`, each member has its own, and without `hubs` one hub
 * follows them all. `answerTakes(t)` and `exchangeTakes(t)` give an agent's delays, there and back, and a hub
 * asks one agent `asksApart` after another.
 * `pages` gets each incident as a daemon first exports it, unless a hub pages in that daemon's place.
 */
export async function play({ truth, agents, hubs = { hub: {} } }, until) {
  const described = agents ?? Object.fromEntries(Object.keys(truth).map((member) => [member, {}]));
  const watching = Object.entries(described).map(
    ([name, options]) => new Daemon(name, truth, { members: [name], ...options }),
  );
  const following = Object.entries(hubs).map(([name, options]) =>
    Object.assign(new Daemon(name, truth, options), { agents: watching }),
  );
  const daemons = [...watching, ...following];
  const pages = new Map();
  // As MultipleLeaders reads it: any value above 0 now, or a last value of 2 within five minutes.
  const lastRelays = new Map();
  const isRelayedBy = (hub, judge, t) => {
    const scrape = hub.judge && !hub.isAway(t) ? hub.samples() : [];
    const relay = scrape.find(({ name, labels }) => name === 'skewwatch_relays' && labels.judge === judge);
    if (relay) lastRelays.set(hub.name + judge, { value: relay.value, at: t });
    const last = lastRelays.get(hub.name + judge);
    return relay?.value > 0 || (last?.value === 2 && t - last.at < 300);
  };
  const isRelayed = (judge, t) => judge && following.map((hub) => isRelayedBy(hub, judge, t)).includes(true);
  // Each task is a generator that yields the next moment at which it has something to do.
  const tasks = [];
  const begin = (task) => tasks.push({ task, at: -1 });
  const quickly = () => [ROUND_TRIP / 2, ROUND_TRIP / 2];

  for (const [index, daemon] of daemons.entries()) {
    const { members, interval, answerTakes = quickly, phase = 0.03 + index * 0.07 } = daemon.options;
    for (const member of members) {
      begin(
        (async function* () {
          for (let sent = phase; ;) {
            const [there, back] = answerTakes(sent, member);
            let received = sent + there + back;
            // An answer waits in the socket while the daemon is stopped.
            if (!daemon.isAway(sent))
              received = daemon.options.stalls.find((span) => within([span], received))?.[1] ?? received;
            yield received;
            daemon.ask(member, sent, sent + there, received);
            sent = phase + (Math.floor((received - phase) / interval + 1e-6) + 1) * interval;
            sent = daemon.options.stalls.find((span) => within([span], sent))?.[1] ?? sent;
          }
        })(),
      );
    }
    for (const [place, agent] of daemon.agents.entries()) {
      begin(
        (async function* () {
          for (let sent = 0.5 + place * (daemon.options.asksApart ?? 0.3) + index * 0.11; ;) {
            let [there, back] = (agent.options.exchangeTakes ?? quickly)(sent);
            const stall = agent.options.stalls.find((span) => within([span], sent + there));
            if (stall && stall[1] - sent < 5) there = stall[1] - sent;
            yield sent + there;
            const asks = daemon.wake(sent) && !within(agent.options.partitions, sent) && agent.wake(sent + there);
            if (asks && sent >= agent.options.movesAt) daemon.followAnew(place);
            const follower = daemon.followers?.[place];
            const value = asks && (await agent.reply(follower.cursor));
            const received = sent + there + back;
            yield received;
            if (daemon.wake(received) && follower === daemon.followers[place]) {
              if (value) follower.take({ sent: daemon.uptime(sent), received: daemon.uptime(received), value });
              else follower.miss(daemon.clock.now());
            }
            sent = received + (value?.more ? 0 : Math.min(2, follower?.asksAgainIn ?? 2));
          }
        })(),
      );
    }
    begin(
      (async function* () {
        for (let t = 0.2; ; t += 0.5) {
          t = daemon.options.stalls.find((span) => within([span], t))?.[1] ?? t;
          yield t;
          if (!daemon.wake(t)) continue;
          daemon.judge.review(daemon.host);
          if (![...daemon.judge.cases.values()].some(({ overlaps }) => overlaps.length > 0)) continue;
          for (const { name, labels } of daemon.samples())
            if (name === 'skewwatch_overlap_age_seconds' && !isRelayed(labels.judge, t))
              pages.getOrInsert(labels.overlap, { at: t, ...labels });
        }
      })(),
    );
  }

  for (;;) {
    const next = tasks.reduce((a, b) => (b.at < a.at ? b : a));
    if (next.at > until) break;
    next.at = (await next.task.next()).value;
  }
  for (const daemon of daemons) if (daemon.wake(until)) daemon.judge.review(daemon.host);
  return { ...Object.fromEntries(daemons.map((daemon) => [daemon.name, daemon])), pages: [...pages.values()] };
}
