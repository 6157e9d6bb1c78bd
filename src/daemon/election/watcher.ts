import { isDeepStrictEqual } from 'node:util';
import type { ElectionConfig, MemberConfig } from '../../config/election.js';
import { Election, type ElectionRules } from '../../leader/election.js';
import type { Samples } from '../../metrics/metric.js';
import type { ElectionStatus, Holding } from '../../model/leader.js';
import { limits } from '../../model/limits.js';
import { ProbeError } from '../../model/probe.js';
import { discoverMembers } from '../../systems/discovery/index.js';
import type { ElectionKind, Endpoint, MemberSource, StoreSource } from '../../systems/election-kind.js';
import { kindOf } from '../../systems/table.js';
import type { Duration, Instant, Timed } from '../../time/clock.js';
import type { Context, ReloadableWatcher } from '../context.js';
import type { ProbeHandle } from '../scheduler.js';
import { exportElection } from './export.js';
import { leaveHistory, takeHistory } from './history.js';
import { MemberProbe, type MemberServices } from './member-probe.js';
import { electionStatus } from './status.js';

const DISCOVERY_INTERVAL: Duration = 10;
/** Elections share a few beats: a wake-up costs more than a probe, and one beat for all would be a burst. */
const PHASES = 16;

export const watchElection = (config: ElectionConfig, context: Context) => new ElectionWatcher(config, context);

/** Keeps one configured election's members, store and discovery on the scheduler. */
class ElectionWatcher implements ReloadableWatcher<ElectionConfig, ElectionStatus[]> {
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
  #hurriedAt = Number.NEGATIVE_INFINITY;

  constructor(
    private config: ElectionConfig,
    private readonly context: Context,
  ) {
    this.#kind = kindOf('election', config.kind);
    this.#services = {
      config,
      kind: this.#kind,
      context,
      phase: Math.floor(Math.random() * PHASES) / PHASES,
      electionOf: (group) => this.#electionOf(group),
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
    for (const election of this.#shown()) exportElection(samples, election, this.config, this.context.clock);
  }

  status(): ElectionStatus[] {
    return this.#shown().map((election) => electionStatus(election, this.config, this.context.clock));
  }

  stop(): void {
    for (const probe of [this.#storeProbe, this.#discoveryProbe, ...this.#probes.values()]) probe?.stop();
    for (const election of this.#elections.values()) {
      election.flush();
      leaveHistory(this.context.history, election.name, election.remembered());
    }
  }

  /** A shard with no member left is gone. So is the plain election, once all its members have named a shard. */
  #shown(): Election[] {
    const all = [...this.#elections.values()];
    for (const election of all) election.tidy(this.context.clock.now());
    if (all.length === 1) return all;
    const inUse = all.filter((election) => election.watched.length > 0);
    return inUse.length > 0 ? inUse : all.slice(0, 1);
  }

  #electionOf(group: string | undefined): Election {
    const known = this.#elections.get(group);
    if (known) return known;
    const { config } = this;
    const { clock, history, emit } = this.context;
    const rules = {
      interval: config.interval,
      timeout: config.timeout,
      maxGap: config.max_gap,
      claimLag: config.claim_lag,
      fenced: config.fenced,
      resignsWithin: this.#kind.resignsWithin,
      followersKnowTerm: this.#kind.followersKnowTerm ?? false,
      store: group === undefined ? this.#storeRules : undefined,
    };
    const election = new Election(group === undefined ? config.name : `${config.name}/${group}`, rules, clock, emit);
    election.restore(takeHistory(history, election.name, clock.now()));
    this.#elections.set(group, election);
    return election;
  }

  /** When a claim changes, the others are asked at once, which sharpens the edges. Once an interval bounds the load. */
  #hurry(changed: MemberProbe): void {
    const now = this.context.clock.now();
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
    const wanted = new Map<string, MemberConfig>(
      [...discovered, ...configured].map((endpoint) => [endpoint.name, endpoint]),
    );
    for (const [name, probe] of this.#probes) {
      const endpoint = wanted.get(name);
      if (endpoint && isDeepStrictEqual({ ...endpoint, leaving: false }, { ...probe.endpoint, leaving: false })) {
        probe.endpoint = endpoint;
        continue;
      }
      probe.stop();
      probe.election.leave(probe.member);
      this.#probes.delete(name);
    }
    for (const [name, endpoint] of wanted) {
      if (this.#probes.has(name)) continue;
      this.#probes.set(name, new MemberProbe(endpoint, this.#canLeave && !configured.has(endpoint), this.#services));
    }
  }

  #watchStore(source: StoreSource): ProbeHandle {
    const { name, interval, timeout, store } = this.config;
    const election = this.#electionOf(undefined);
    const vouch = (askedAt: Instant, holders: readonly string[]) => {
      for (const { probation, member } of this.#probes.values()) {
        if (!probation?.waitsFor(askedAt)) continue;
        if (holders.some((holder) => election.isHolder(member, holder))) probation.release(askedAt, true);
        else this.#discoveryProbe?.runSoon();
      }
    };
    return this.context.scheduler.add({
      probe: 'store',
      target: name,
      interval: store?.interval ?? interval,
      timeout,
      // Between the members' beats, so that each claim has a read before it and one after it.
      phase: (this.#services.phase + 0.5) % 1,
      ask: () => source.holding(),
      abort: () => source.close(),
      onAnswer: (read: Timed<Holding>) => {
        election.hearStore(read);
        vouch(read.sent, read.value.holders);
      },
      onFailure: () => {
        election.missStore();
        vouch(this.context.clock.now(), []);
      },
    });
  }

  #watchDiscovery(source: MemberSource): ProbeHandle {
    const settle = (askedAt: Instant) => {
      const read = this.#electionOf(undefined).store.latest;
      for (const { probation, endpoint } of this.#probes.values()) {
        // A leaving member may still hold the lease, so its claims wait for the store to be asked too.
        probation?.release(endpoint.leaving && read ? Math.min(askedAt, read.sent) : askedAt, !endpoint.leaving);
      }
    };
    return this.context.scheduler.add({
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
      onFailure: () => settle(this.context.clock.now()),
    });
  }
}
