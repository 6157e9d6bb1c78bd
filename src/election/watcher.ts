import { isDeepStrictEqual } from 'node:util';
import type { Context, ReloadableWatcher } from '../core/context.ts';
import { limits } from '../core/limits.ts';
import type { Samples } from '../core/metric.ts';
import { ProbeError } from '../core/probe.ts';
import type { ProbeHandle } from '../core/scheduler.ts';
import { syncByName } from '../core/sync.ts';
import type { Duration, Instant, Timed } from '../core/time.ts';
import { discoverMembers } from '../systems/discovery/index.ts';
import type { ElectionKind, Endpoint, MemberSource, StoreSource } from '../systems/election-kind.ts';
import { kindOf } from '../systems/table.ts';
import type { ElectionConfig, MemberConfig } from './config.ts';
import { TenureHistory } from './history.ts';
import { MemberProbe, type MemberServices } from './member-probe.ts';
import type { ElectionStatus, Holding } from './model.ts';
import { exportElection } from './samples.ts';
import { electionStatus } from './status.ts';
import { Election, type ElectionRules } from './trackers/election.ts';

const DISCOVERY_INTERVAL: Duration = 10;
/** Elections are polled at one of so many points in their interval. Waking up costs more than a probe, so they share these points; one point for all would make a burst. */
const PHASES = 16;

/** Returns the function that starts watching one election of the config. */
export function electionWatchers(context: Context) {
  const history = new TenureHistory(context.history);
  return (config: ElectionConfig) => new ElectionWatcher(config, context, history);
}

/** Keeps one configured election's members, store and discovery on the scheduler. */
class ElectionWatcher implements ReloadableWatcher<ElectionConfig, ElectionStatus[]> {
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
  #discovered: Endpoint[] = [];
  #tidiedAt = Number.NEGATIVE_INFINITY;
  #hurriedAt = Number.NEGATIVE_INFINITY;
  private config: ElectionConfig;
  readonly #context: Context;

  constructor(config: ElectionConfig, context: Context, history: TenureHistory) {
    this.#history = history;
    this.config = config;
    this.#context = context;
    this.#kind = kindOf('election', config.kind);
    this.#services = {
      config,
      kind: this.#kind,
      context,
      phase: Math.floor(Math.random() * PHASES) / PHASES,
      electionOf: (group) => {
        this.#tidy();
        return this.#electionOf(group);
      },
      onClaimChanged: (probe) => this.#hurry(probe),
    };
    const storeKind = config.store && kindOf('store', config.store.kind);
    const store = config.store ? storeKind?.connect(config.store) : this.#kind.store?.(config);
    this.#storeRules = store && {
      interval: config.store?.interval ?? config.interval,
      lag: (storeKind ? storeKind.lag : this.#kind.storeLag) ?? 0,
    };
    const own = config.discovery ? undefined : this.#kind.discover?.(config);
    const discovery = config.discovery ? discoverMembers(config.discovery) : own;
    this.#canLeave = store !== undefined && own !== undefined;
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
    for (const election of this.#shown()) exportElection(samples, election, this.config, this.#context.clock);
  }

  status(): ElectionStatus[] {
    return this.#shown().map((election) => electionStatus(election, this.config, this.#context.clock));
  }

  stop(): void {
    for (const probe of [this.#storeProbe, this.#discoveryProbe, ...this.#probes.values()]) probe?.stop();
    for (const election of this.#elections.values()) {
      election.flush();
      this.#context.elections.delete(election.name);
      this.#history.leave(election.name, election.remembered());
    }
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
      resignsWithin: config.fenced ? this.#kind.resignsWithin : undefined,
      followersKnowTerm: this.#kind.followersKnowTerm ?? false,
      store: group === undefined ? this.#storeRules : undefined,
    };
    const election = new Election(group === undefined ? config.name : `${config.name}/${group}`, rules, clock, emit);
    election.restore(this.#history.take(election.name, clock.now()));
    this.#elections.set(group, election);
    this.#context.elections.set(election.name, () => electionStatus(election, this.config, clock));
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
    syncByName<MemberConfig, MemberProbe>(this.#probes, [...discovered, ...configured], {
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
    const election = this.#electionOf(undefined);
    const confirmByStore = (askedAt: Instant, holders: readonly string[]) => {
      this.#tidy();
      for (const { pending, member } of this.#probes.values()) {
        if (!pending?.waitsFor(askedAt)) continue;
        if (holders.some((holder) => election.isHolder(member, holder))) pending.release(askedAt, true);
        else this.#discoveryProbe?.runSoon();
      }
    };
    return this.#context.scheduler.add({
      probe: 'store',
      target: name,
      interval: store?.interval ?? interval,
      timeout,
      // Between the members' beats, so that each claim has a read before it and one after it.
      phase: (this.#services.phase + 0.5) % 1,
      ask: () => source.holding(),
      abort: () => source.close(),
      onAnswer: (read: Timed<Holding>) => {
        election.noteStore(read);
        confirmByStore(read.sent, read.value.holders);
      },
      onFailure: () => {
        election.missStore();
        confirmByStore(this.#context.clock.now(), []);
      },
    });
  }

  #watchDiscovery(source: MemberSource): ProbeHandle {
    const settle = (askedAt: Instant) => {
      this.#tidy();
      const read = this.#electionOf(undefined).store.latest;
      for (const { pending, endpoint } of this.#probes.values()) {
        // A leaving member may still hold the lease, so its claims wait for the store to be asked too.
        pending?.release(endpoint.leaving && read ? Math.min(askedAt, read.sent) : askedAt, !endpoint.leaving);
      }
    };
    return this.#context.scheduler.add({
      probe: 'discovery',
      target: this.config.name,
      interval: this.config.discovery?.interval ?? DISCOVERY_INTERVAL,
      timeout: Math.max(this.config.timeout, 5),
      ask: () => source.list(),
      abort: () => source.close(),
      onAnswer: ({ sent, value }) => {
        if (value.length > limits.members)
          throw new ProbeError('too_large', `discovery found more than ${limits.members} members; narrow it`);
        this.#discovered = value;
        this.#syncMembers();
        settle(sent);
      },
      onFailure: () => settle(this.#context.clock.now()),
    });
  }
}
