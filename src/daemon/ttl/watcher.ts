import { isDeepStrictEqual } from 'node:util';
import { contractOf, type TtlConfig } from '../../config/ttl.js';
import { ttlMetrics } from '../../metrics/catalogue/ttl.js';
import type { Samples } from '../../metrics/metric.js';
import { DIRECTIONS, type TtlEvent, type TtlStatus } from '../../model/ttl.js';
import { inherit, isLoopback } from '../../systems/access.js';
import type { Endpoint } from '../../systems/election-kind.js';
import { kindOf } from '../../systems/table.js';
import type { Slack, TtlKind, TtlSource } from '../../systems/ttl-kind.js';
import type { Instant } from '../../time/clock.js';
import type { MemberEvent } from '../../ttl/ledger.js';
import { Member } from '../../ttl/member.js';
import { Store } from '../../ttl/store.js';
import { spreadOf, viewOf } from '../../ttl/view.js';
import type { Context, ReloadableWatcher } from '../context.js';
import type { ProbeHandle } from '../scheduler.js';
import { Canaries } from './canaries.js';
import { ProbedMember } from './probed-member.js';
import { collectCanaries, collectMember, collectPrediction, LabelSets } from './samples.js';

interface Entry {
  endpoint: Endpoint;
  host?: string;
  member: Member;
  labels: LabelSets<'store' | 'member'>;
}

class TtlWatcher implements ReloadableWatcher<TtlConfig, TtlStatus> {
  readonly #kind: TtlKind;
  readonly #slack: Slack;
  readonly #store: Store;
  readonly #labels: LabelSets<'store'>;
  readonly #entries = new Map<string, Entry>();
  readonly #probed = new Map<Member, ProbedMember>();
  readonly #canaries?: Canaries;
  readonly #discovery?: ProbeHandle;
  readonly #stopListening: () => void;
  #discovered: Endpoint[] = [];
  #emptySince?: Instant;

  constructor(
    private config: TtlConfig,
    private readonly context: Context,
    readOnly: boolean,
  ) {
    this.#kind = kindOf('ttl', config.kind);
    this.#slack = this.#kind.slack(config);
    this.#labels = new LabelSets({ store: config.name });
    this.#store = new Store(this.#kind, contractOf(config, this.#slack), context.clock, (members) => {
      for (const member of members) this.#probed.get(member)?.survey();
    });
    const canary = readOnly ? undefined : config.canary;
    this.#canaries = canary && new Canaries({ ...config, canary }, this.#kind, this.#store, this.#probed, context);
    const issuer = this.#kind.issuer?.(config);
    if (issuer) this.#probe('(issuer)', issuer, { measured: false, sharesHost: false }, () => {});
    this.#applyMembers();
    this.#discovery = this.#discover();
    this.#stopListening = context.listen((event) => {
      if (event.type === 'slew') this.#store.distrustObserver(event.ongoing ?? false);
      if (event.type === 'freeze' || event.type === 'suspend') this.#store.distrustObserver();
    });
  }

  reconfigure(next: TtlConfig): boolean {
    const apartFromMembers = (config: TtlConfig) => ({
      ...config,
      members: config.members.length > 0,
      slack: this.#kind.slack(config),
    });
    if (next.kind !== this.config.kind || !isDeepStrictEqual(apartFromMembers(next), apartFromMembers(this.config)))
      return false;
    this.config = next;
    this.#applyMembers();
    return true;
  }

  async stop(): Promise<void> {
    this.#stopListening();
    this.#discovery?.stop();
    for (const probed of this.#probed.values()) probed.stop();
    await this.#canaries?.stop();
  }

  status(): TtlStatus {
    const { name, kind } = this.config;
    const members = [...this.#entries.values()].map(({ endpoint, host, member }) => ({
      name: endpoint.name,
      host,
      ...viewOf(this.#store, member, this.context.clock),
    }));
    return { name, kind, contract: this.#store.contract, predicts: this.#kind.deadlineClock !== 'none', members };
  }

  collect(samples: Samples): void {
    const store = this.#store;
    const { contract } = store;
    const { clock } = this.context;
    samples.add(ttlMetrics.storeInfo, this.#labels.with('kind', this.config.kind), 1);
    samples.add(ttlMetrics.tolerance, this.#labels.plain, contract.tolerance);
    for (const direction of DIRECTIONS)
      samples.add(ttlMetrics.limit, this.#labels.with('direction', direction), contract[direction]);
    // With no member there would be no series to go blind.
    if (this.#emptySince !== undefined) {
      const labels = { ...this.#labels.plain, member: '(discovery)', measurement: 'predicted' };
      samples.add(ttlMetrics.blind, labels, clock.now() - this.#emptySince);
    }

    const canaries = this.#canaries;
    const cycle = canaries && canaries.interval + canaries.lifetime + this.#slack.late + this.config.timeout;
    const views = new Map(
      [...this.#entries.values()].map(({ labels, host, member }) => {
        const reading = { labels, member, contract, view: viewOf(store, member, clock), now: clock.now() };
        if (host !== undefined) samples.add(ttlMetrics.memberInfo, labels.with('host', host), 1);
        collectMember(samples, reading);
        if (this.#kind.deadlineClock !== 'none') collectPrediction(samples, reading);
        if (cycle !== undefined) collectCanaries(samples, reading, cycle);
        return [member, reading.view];
      }),
    );
    for (const measurement of ['predicted', 'observed'] as const)
      samples.add(
        ttlMetrics.spread,
        this.#labels.with('measurement', measurement),
        spreadOf(store, views, measurement),
      );
  }

  #discover(): ProbeHandle | undefined {
    const source = this.config.members.length === 0 && this.#kind.discover?.(this.config);
    if (!source) return undefined;
    const { name, interval, timeout } = this.config;
    return this.context.scheduler.add({
      probe: 'ttl_discovery',
      target: name,
      interval,
      timeout,
      ask: () => source.list(),
      abort: () => source.close(),
      onAnswer: ({ value }) => {
        this.#discovered = value;
        this.#applyMembers();
      },
    });
  }

  /** Unchanged members keep their clock baselines and their canaries. */
  #applyMembers(): void {
    const { members } = this.config;
    const wanted = new Map([...members, ...this.#discovered].map((endpoint) => [endpoint.name, endpoint]));
    for (const [name, { endpoint, member }] of this.#entries) {
      if (isDeepStrictEqual(endpoint, wanted.get(name))) continue;
      this.#entries.delete(name);
      this.#probed.get(member)?.stop();
      this.#probed.delete(member);
      this.#store.remove(member);
    }
    for (const [name, endpoint] of wanted) if (!this.#entries.has(name)) this.#entries.set(name, this.#enter(endpoint));
    this.#emptySince = wanted.size > 0 ? undefined : (this.#emptySince ?? this.context.clock.now());
    this.#canaries?.sync();
  }

  #enter(endpoint: Endpoint): Entry {
    const loopback = isLoopback(endpoint.url);
    const host = endpoint.host ?? (loopback ? this.context.host : undefined);
    const sharesHost = loopback && host === this.context.host;
    const names = { store: this.config.name, member: endpoint.name };
    const source = this.#kind.connect(inherit(this.config, endpoint as TtlConfig['members'][number]));
    const member = this.#probe(endpoint.name, source, { measured: true, sharesHost }, (event) => {
      this.context.emit({ ...event, ...names, host } as TtlEvent);
    });
    return { endpoint, host, member, labels: new LabelSets(names) };
  }

  #probe(
    name: string,
    source: TtlSource,
    traits: Omit<Member['traits'], 'hasClock'>,
    emit: (event: MemberEvent) => void,
  ): Member {
    const { interval, timeout } = this.config;
    const hasClock = source.clock !== undefined;
    const member = new Member({ ...traits, hasClock }, this.#store.contract, emit, this.context.clock.now());
    const setup = {
      target: `${this.config.name}/${name}`,
      interval,
      timeout,
      canaries: this.#canaries !== undefined,
      onChange: () => this.#canaries?.sync(),
    };
    this.#store.members.add(member);
    this.#probed.set(member, new ProbedMember(member, source, this.#store, setup, this.context));
    return member;
  }
}

export const watchTtl = (
  config: TtlConfig,
  context: Context,
  { readOnly = false } = {},
): ReloadableWatcher<TtlConfig, TtlStatus> => new TtlWatcher(config, context, readOnly);
