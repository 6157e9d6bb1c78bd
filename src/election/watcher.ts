import { isDeepStrictEqual } from 'node:util';
import type { Context, ReloadableWatcher } from '../core/context.ts';
import { limits } from '../core/limits.ts';
import type { Samples } from '../core/metric.ts';
import { ProbeError } from '../core/probe.ts';
import { KEPT_LABELS } from '../core/routing.ts';
import type { ProbeHandle } from '../core/scheduler.ts';
import { syncByName } from '../core/sync.ts';
import type { Duration, Instant, Timed } from '../core/time.ts';
import { discoverMembers } from '../systems/discovery/index.ts';
import type { ElectionKind, Endpoint, FoundLock, MemberSource, StoreSource } from '../systems/election-kind.ts';
import { kindOf } from '../systems/table.ts';
import { type ElectionConfig, lockSourceOf, type MemberConfig, probeLabels } from './config.ts';
import { FoundLocksWatcher, type LockWatcher } from './found-locks.ts';
import { TenureHistory } from './history.ts';
import { MemberProbe, type MemberServices } from './member-probe.ts';
import { leaderMetrics } from './metrics.ts';
import type { ElectionStatus, Holding } from './model.ts';
import { exportElection } from './samples.ts';
import { electionStatus } from './status.ts';
import { Election, type ElectionRules } from './trackers/election.ts';
import { UnlistedLeaders } from './unlisted-leaders.ts';

const DISCOVERY_INTERVAL: Duration = 10;
/** Elections are polled at one of so many points in their interval. Waking up costs more than a probe, so they share these points; one point for all would make a burst. */
const PHASES = 16;

/** A long interval gets that many points in each second, or thousands of members would still be asked at once. */
function randomPhase(interval: Duration): number {
  const phases = PHASES * Math.ceil(interval);
  return Math.floor(Math.random() * phases) / phases;
}

const STORE_ONLY = new ProbeError('no_members', 'only its store is read, and no member is asked what it believes');

/** Returns the function that starts watching one election of the config. */
export function electionWatchers(context: Context) {
  const history = new TenureHistory(context);
  return (config: ElectionConfig): ReloadableWatcher<ElectionConfig, ElectionStatus[]> => {
    const dropped = Object.keys(config.labels ?? {}).filter((label) => !KEPT_LABELS.includes(label));
    if (dropped.length > 0)
      context.log.warn(
        { election: config.name },
        `its labels reach its alerts only with rules made by: skewwatch rules --alert-labels=${dropped.join(',')}`,
      );
    const locks = lockSourceOf(config);
    if (!locks) return new ElectionWatcher(config, context, history, false);
    return new FoundLocksWatcher(config, locks, context, (each) => new ElectionWatcher(each, context, history, true));
  };
}

/** Keeps one election's members, store and discovery on the scheduler. For a found lock, the last two are read for it. */
class ElectionWatcher implements ReloadableWatcher<ElectionConfig, ElectionStatus[]>, LockWatcher {
  readonly #history: TenureHistory;
  readonly #kind: ElectionKind;
  readonly #services: MemberServices;
  /** The election itself, and one for each shard that its members name. */
  readonly #elections = new Map<string | undefined, Election>();
  readonly #probes = new Map<string, MemberProbe>();
  readonly #storeRules: ElectionRules['store'];
  readonly #storeProbe?: ProbeHandle;
  readonly #discoveryProbe?: ProbeHandle;
  readonly #canLeave: boolean;
  #discovered: readonly Endpoint[] = [];
  readonly #unlisted = new UnlistedLeaders();
  #lock?: FoundLock;
  #holders: readonly string[] = [];
  #releasedBy?: string;
  #tidiedAt = Number.NEGATIVE_INFINITY;
  #hurriedAt = Number.NEGATIVE_INFINITY;
  private config: ElectionConfig;
  readonly #context: Context;

  constructor(config: ElectionConfig, context: Context, history: TenureHistory, found: boolean) {
    this.#history = history;
    this.config = config;
    this.#context = context;
    this.#kind = kindOf('election', config.kind);
    this.#services = {
      config,
      kind: this.#kind,
      context,
      found,
      phase: randomPhase(config.interval),
      electionOf: (group) => {
        this.#tidy();
        return this.#electionOf(group);
      },
      onClaimChanged: (probe) => this.#hurry(probe),
      onNoClaim: ({ endpoint }) => this.#unlisted.has(endpoint) && this.#syncMembers(),
    };
    const storeKind = config.store && kindOf('store', config.store.kind);
    const connect = () => (config.store ? storeKind?.connect(config.store) : this.#kind.store?.(config));
    const store = found ? undefined : connect();
    if (store || found) {
      const lag = (storeKind ? storeKind.lag : this.#kind.storeLag) ?? 0;
      this.#storeRules = { interval: config.store?.interval ?? config.interval, lag };
    }
    const own = found || config.discovery ? undefined : this.#kind.discover?.(config);
    const discovery = config.discovery ? discoverMembers(config.discovery) : own;
    this.#canLeave = found || (store !== undefined && own !== undefined);
    this.#electionOf(undefined);
    this.#storeProbe = store && this.#watchStore(store);
    this.#discoveryProbe = discovery && this.#watchDiscovery(discovery);
    this.#syncMembers();
  }

  reconfigure(config: ElectionConfig): boolean {
    if (!isDeepStrictEqual({ ...config, members: [] }, { ...this.config, members: [] })) return false;
    this.config = config;
    this.#syncMembers();
    return true;
  }

  collect(samples: Samples): void {
    for (const election of this.#shown()) exportElection(samples, election, this.#inForce(), this.#context.clock);
    const election = this.config.name;
    for (const [member, probe] of this.#probes)
      if (this.#isLeaving(probe)) samples.add(leaderMetrics.leaving, { election, member }, 1);
    if (!this.#services.found) return;
    const reason = this.#blindSpot()?.reason ?? '';
    samples.add(leaderMetrics.discovered, { election }, 1);
    samples.add(leaderMetrics.overlapVisible, { election, reason }, !reason);
  }

  status(): ElectionStatus[] {
    return this.#shown().map((election) => this.#statusOf(election));
  }

  get inDoubt(): boolean {
    for (const { claims, endpoint, election, member } of this.#probes.values())
      if (claims && (endpoint.leaving || !this.#holders.some((holder) => election.isHolder(member, holder))))
        return true;
    return false;
  }

  noteLock({ sent, received, value: lock }: Timed<FoundLock>, wasInDoubt: boolean): void {
    this.#lock = lock;
    if (lock.members && (lock.members !== this.#discovered || this.#unlisted.any)) {
      this.#discovered = lock.members;
      this.#syncMembers();
    }
    this.#noteStore({ sent, received, value: lock.holding });
    if (wasInDoubt) this.#settleByDiscovery(sent);
  }

  missLock(): void {
    this.#missStore();
    this.#settleByDiscovery(this.#context.clock.now());
  }

  stop(): void {
    for (const probe of [this.#storeProbe, this.#discoveryProbe, ...this.#probes.values()]) probe?.stop();
    for (const election of this.#elections.values()) {
      election.flush();
      this.#context.elections.delete(election.name);
      this.#history.leave(election.name, election.remembered(), this.#context.clock.now());
    }
    this.#history.forgetOld(this.#context.clock.now());
  }

  #inForce(): ElectionConfig {
    return this.#lock?.unused ? { ...this.config, normally_free: true } : this.config;
  }

  #statusOf(election: Election): ElectionStatus {
    const status = electionStatus(election, this.#inForce(), this.#context.clock);
    for (const member of status.members) {
      const probe = this.#probes.get(member.name);
      if (probe && this.#isLeaving(probe)) member.leaving = true;
    }
    if (!this.#services.found) return status;
    const why = this.#blindSpot();
    const blindSpot = why && { reason: why.reason, message: why.message };
    return { ...status, discovered: true, incidental: this.config.store ? undefined : true, blindSpot };
  }

  #hasReleased({ election, member }: MemberProbe): boolean {
    return this.#releasedBy !== undefined && election.isHolder(member, this.#releasedBy);
  }

  #isLeaving(probe: MemberProbe): boolean {
    return probe.endpoint.leaving === true || this.#hasReleased(probe);
  }

  /** Why two leaders of a found lock could not be seen now. */
  #blindSpot(): ProbeError | undefined {
    // Not by the probes: a leader is still asked after its siblings can no longer be listed.
    if (!this.#lock?.members?.length) return this.#lock?.noMembers ?? STORE_ONLY;
    return this.#probes.values().find(({ failure }) => failure !== undefined)?.failure;
  }

  /** A shard with no member left is gone. So is the plain election, once all its members have named a shard. */
  #shown(): Election[] {
    const all = [...this.#elections.values()];
    if (all.length === 1) return all;
    const inUse = all.filter((election) => election.watched.length > 0);
    return inUse.length > 0 ? inUse : all.slice(0, 1);
  }

  /** Probes drive this, so that a scrape changes nothing. It also reaches a shard that has lost all its members. */
  #tidy(): void {
    const now = this.#context.clock.now();
    if (now - this.#tidiedAt < 1) return;
    this.#tidiedAt = now;
    for (const election of this.#elections.values()) election.tidy(now);
  }

  #electionOf(group: string | undefined): Election {
    const known = this.#elections.get(group);
    if (known) return known;
    const { config } = this;
    const { clock, emit } = this.#context;
    const rules = {
      interval: config.interval,
      timeout: config.timeout,
      expectedMembers: config.expected_members,
      maxGap: config.max_gap,
      // A lock that is normally free is held for as long as its job takes, however short that is.
      shortestTenure: config.normally_free ? 0 : config.shortest_tenure,
      claimLag: config.claim_lag,
      fenced: config.fenced,
      resignsWithin: config.fenced ? (config.resigns_within ?? this.#kind.resignsWithin) : undefined,
      followersKnowTerm: this.#kind.followersKnowTerm ?? false,
      store: group === undefined ? this.#storeRules : undefined,
    };
    const election = new Election(group === undefined ? config.name : `${config.name}/${group}`, rules, clock, emit);
    election.restore(this.#history.take(election.name, clock.now()));
    this.#elections.set(group, election);
    this.#context.elections.set(election.name, () => this.#statusOf(election));
    return election;
  }

  /** When a claim changes, the others are asked at once, which sharpens the edges. Once an interval bounds the load. */
  #hurry(changed: MemberProbe): void {
    const now = this.#context.clock.now();
    if (now - this.#hurriedAt < this.config.interval / 2) return;
    this.#hurriedAt = now;
    for (const probe of this.#probes.values()) if (probe.election === changed.election) probe.runSoon();
    this.#storeProbe?.runSoon();
  }

  #syncMembers(): void {
    const configured = new Set<MemberConfig>(this.config.members);
    // One server under two names would prove a split brain with itself.
    const address = ({ url }: Endpoint) => Object.assign(new URL(url), { username: '', password: '' }).href;
    const addresses = new Set(this.config.members.map(address));
    const discovered = this.#discovered.filter((endpoint) => !addresses.has(address(endpoint)));
    const leading = [...this.#probes.values()]
      .filter(
        ({ discoveryTellsLeaving, leads, endpoint }) =>
          discoveryTellsLeaving && (leads ?? this.#unlisted.has(endpoint)),
      )
      .map(({ endpoint }) => endpoint);
    const listed = [...discovered, ...configured];
    const unlisted = this.#unlisted.update(leading, listed, this.#context.clock.now());
    syncByName<MemberConfig, MemberProbe>(this.#probes, [...unlisted, ...listed], {
      keep(probe, endpoint) {
        const same = isDeepStrictEqual({ ...endpoint, leaving: false }, { ...probe.endpoint, leaving: false });
        if (same) probe.endpoint = endpoint;
        return same;
      },
      start: (endpoint) => new MemberProbe(endpoint, this.#canLeave && !configured.has(endpoint), this.#services),
      stop(probe) {
        probe.stop();
        probe.election.leave(probe.member);
      },
    });
  }

  #watchStore(source: StoreSource): ProbeHandle {
    const { name, interval, timeout, store } = this.config;
    return this.#context.scheduler.add({
      probe: 'store',
      target: name,
      labels: probeLabels(this.config),
      interval: store?.interval ?? interval,
      timeout,
      // Between the members' beats, so that each claim has a read before it and one after it.
      phase: (this.#services.phase + 0.5) % 1,
      ask: () => source.holding(this.inDoubt),
      abort: () => source.close(),
      onAnswer: (read) => this.#noteStore(read),
      onFailure: () => this.#missStore(),
    });
  }

  #noteStore(read: Timed<Holding>): void {
    const { holders } = read.value;
    // A new holder can be a member that discovery has yet to list.
    if (this.#discoveryProbe && this.#canLeave && holders.some((holder) => !this.#holders.includes(holder)))
      this.#discoveryProbe.runSoon();
    this.#holders = holders;
    if (this.#kind.claimLingers) this.#releasedBy = read.value.releasedBy;
    this.#electionOf(undefined).noteStore(read);
    this.#settleByStore(read.sent);
  }

  #missStore(): void {
    this.#holders = [];
    this.#releasedBy = undefined;
    this.#electionOf(undefined).missStore();
    this.#settleByStore(this.#context.clock.now());
  }

  /** Settles the waiting claims that the store decides. The others wait for discovery. */
  #settleByStore(askedAt: Instant): void {
    this.#tidy();
    for (const probe of this.#probes.values()) {
      const { pending, election, member } = probe;
      if (!pending?.waitsFor(askedAt)) continue;
      if (this.#holders.some((holder) => election.isHolder(member, holder))) pending.release(askedAt, 'counts');
      else if (this.#hasReleased(probe)) pending.release(askedAt, 'withdrawn');
      else if (probe.discoveryTellsLeaving) this.#discoveryProbe?.runSoon();
      else pending.release(askedAt, 'counts');
    }
  }

  #settleByDiscovery(askedAt: Instant): void {
    this.#tidy();
    const read = this.#electionOf(undefined).store.latest;
    for (const { pending, endpoint, discoveryTellsLeaving } of this.#probes.values()) {
      if (!discoveryTellsLeaving) continue;
      // A leaving member may still hold the lease, and another may have released it, so the store must be asked too.
      const needsStore = endpoint.leaving || this.#kind.claimLingers;
      const until = needsStore && read ? Math.min(askedAt, read.sent) : askedAt;
      pending?.release(until, endpoint.leaving ? 'doubtful' : 'counts');
    }
  }

  #watchDiscovery(source: MemberSource): ProbeHandle {
    return this.#context.scheduler.add({
      probe: 'discovery',
      target: this.config.name,
      labels: probeLabels(this.config),
      interval: this.config.discovery?.interval ?? DISCOVERY_INTERVAL,
      timeout: Math.max(this.config.timeout, 5),
      ask: () => source.list(),
      abort: () => source.close(),
      onAnswer: ({ sent, value }) => {
        if (value.length > limits.members)
          throw new ProbeError('too_large', `discovery found more than ${limits.members} members; narrow it`);
        this.#discovered = value;
        this.#syncMembers();
        this.#settleByDiscovery(sent);
      },
      onFailure: () => this.#settleByDiscovery(this.#context.clock.now()),
    });
  }
}
