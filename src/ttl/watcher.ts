import { isDeepStrictEqual } from 'node:util';
import type { Context, ReloadableWatcher } from '../core/context.ts';
import type { Samples } from '../core/metric.ts';
import { routingLabels } from '../core/routing.ts';
import type { ProbeHandle } from '../core/scheduler.ts';
import { syncByName } from '../core/sync.ts';
import type { Instant } from '../core/time.ts';
import { inherit, isLoopback } from '../systems/access.ts';
import type { Endpoint } from '../systems/election-kind.ts';
import { kindOf } from '../systems/table.ts';
import type { Slack, TtlKind, TtlSource } from '../systems/ttl-kind.ts';
import { Canaries } from './canaries.ts';
import { contractOf, type TtlConfig } from './config.ts';
import { ttlMetrics } from './metrics.ts';
import { DIRECTIONS, type TtlEvent, type TtlStatus } from './model.ts';
import { ProbedMember } from './probed-member.ts';
import { collectCanaries, collectMember, collectPrediction, LabelSets } from './samples.ts';
import type { MemberEvent } from './trackers/canary-results.ts';
import { TtlMember } from './trackers/member.ts';
import { TtlStore } from './trackers/store.ts';
import { spreadOf, viewOf } from './trackers/view.ts';

/** Stands for the members while none has been found. */
const DISCOVERY = '(discovery)';

interface WatchedMember {
  endpoint: Endpoint;
  host?: string;
  member: TtlMember;
  labels: LabelSets<'store' | 'member'>;
}

class TtlWatcher implements ReloadableWatcher<TtlConfig, TtlStatus> {
  readonly #kind: TtlKind;
  readonly #slack: Slack;
  readonly #store: TtlStore;
  readonly #labels: LabelSets<'store'>;
  readonly #entries = new Map<string, WatchedMember>();
  readonly #probed = new Map<TtlMember, ProbedMember>();
  readonly #canaries?: Canaries;
  readonly #discovery?: ProbeHandle;
  readonly #stopListening: () => void;
  #discovered: Endpoint[] = [];
  #emptySince?: Instant;
  #config: TtlConfig;
  readonly #context: Context;

  constructor(config: TtlConfig, context: Context, readOnly: boolean) {
    this.#config = config;
    this.#context = context;
    this.#kind = kindOf('ttl', config.kind);
    this.#slack = this.#kind.slack(config);
    this.#labels = new LabelSets({ store: config.name });
    this.#store = new TtlStore(this.#kind, contractOf(config, this.#slack), context.clock, (members) => {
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
    if (next.kind !== this.#config.kind || !isDeepStrictEqual(apartFromMembers(next), apartFromMembers(this.#config)))
      return false;
    this.#config = next;
    this.#applyMembers();
    return true;
  }

  async stop(): Promise<void> {
    this.#stopListening();
    this.#discovery?.stop();
    for (const probed of this.#probed.values()) probed.stop();
    for (const member of this.#store.members) member.retire(this.#context.clock.now());
    await this.#canaries?.stop();
  }

  status(): TtlStatus {
    const { name, kind } = this.#config;
    const members = [...this.#entries.values()].map(({ endpoint, host, member }) => ({
      name: endpoint.name,
      host,
      ...viewOf(this.#store, member, this.#context.clock),
    }));
    return {
      name,
      kind,
      contract: this.#store.contract,
      predicts: this.#kind.deadlineClock !== 'none',
      canaries: this.#canaries !== undefined,
      clockRemedy: this.#kind.clockRemedy,
      members,
    };
  }

  collect(samples: Samples): void {
    const store = this.#store;
    const { contract } = store;
    const { clock } = this.#context;
    samples.add(ttlMetrics.storeInfo, this.#labels.with('kind', this.#config.kind), 1);
    samples.add(ttlMetrics.tolerance, this.#labels.plain, contract.tolerance);
    for (const direction of DIRECTIONS)
      samples.add(ttlMetrics.limit, this.#labels.with('direction', direction), contract[direction]);
    // With no member there would be no series to go blind.
    if (this.#emptySince !== undefined) {
      const labels = { ...this.#labels.plain, member: DISCOVERY, measurement: 'predicted' };
      samples.add(ttlMetrics.blind, labels, clock.now() - this.#emptySince);
    }

    const canaries = this.#canaries;
    const cycle = canaries && canaries.interval + canaries.lifetime + this.#slack.late + this.#config.timeout;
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
    const source = this.#config.members.length === 0 && this.#kind.discover?.(this.#config);
    if (!source) return undefined;
    const { name, interval, timeout } = this.#config;
    return this.#context.scheduler.add({
      probe: 'ttl_discovery',
      target: name,
      of: { group: name, member: DISCOVERY },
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
    const { members } = this.#config;
    syncByName<Endpoint, WatchedMember>(this.#entries, [...members, ...this.#discovered], {
      keep: ({ endpoint }, wanted) => isDeepStrictEqual(endpoint, wanted),
      start: (endpoint) => this.#enter(endpoint),
      stop: ({ member }) => {
        this.#probed.get(member)?.stop();
        this.#probed.delete(member);
        this.#store.remove(member);
      },
    });
    this.#emptySince = this.#entries.size > 0 ? undefined : (this.#emptySince ?? this.#context.clock.now());
    this.#canaries?.sync();
  }

  #enter(endpoint: Endpoint): WatchedMember {
    const loopback = isLoopback(endpoint.url);
    const host = endpoint.host ?? (loopback ? this.#context.host : undefined);
    const sharesHost = loopback && host === this.#context.host;
    const names = { store: this.#config.name, member: endpoint.name };
    const source = this.#kind.connect(inherit(this.#config, endpoint as TtlConfig['members'][number]));
    const member = this.#probe(endpoint.name, source, { measured: true, sharesHost }, (event) => {
      this.#context.emit({ ...event, ...names, host } as TtlEvent);
    });
    return { endpoint, host, member, labels: new LabelSets({ ...routingLabels(this.#config), ...names }) };
  }

  #probe(
    name: string,
    source: TtlSource,
    traits: Omit<TtlMember['traits'], 'hasClock'>,
    emit: (event: MemberEvent) => void,
  ): TtlMember {
    const { interval, timeout } = this.#config;
    const hasClock = source.clock !== undefined;
    const member = new TtlMember({ ...traits, hasClock }, this.#store.contract, emit, this.#context.clock.now());
    const setup = {
      of: { group: this.#config.name, member: name },
      interval,
      timeout,
      canaries: this.#canaries !== undefined,
      onChange: () => this.#canaries?.sync(),
    };
    this.#store.members.add(member);
    this.#probed.set(member, new ProbedMember(member, source, this.#store, setup, this.#context));
    return member;
  }
}

export const watchTtl = (
  config: TtlConfig,
  context: Context,
  { readOnly = false } = {},
): ReloadableWatcher<TtlConfig, TtlStatus> => new TtlWatcher(config, context, readOnly);
