import type { Context } from '../core/context.ts';
import type { Probe, ProbeHandle } from '../core/scheduler.ts';
import type { Duration, Instant } from '../core/time.ts';
import type { MemberState, TtlSource } from '../systems/ttl-kind.ts';
import { SharedConnection } from './shared-connection.ts';
import type { TtlMember } from './trackers/member.ts';
import type { TtlStore } from './trackers/store.ts';

const CLOCK_SAMPLES = 3;
/** A clock reading with a round trip this short is not worth repeating. */
const QUICK: Duration = 0.002;
const IDLE_WAIT: Duration = 30;
const WAIT_AFTER_FAILURE: Duration = 1;
const TIMER_SLOP: Duration = 0.002;

export interface MemberSetup {
  of: Required<Probe<unknown>>['of'];
  interval: Duration;
  timeout: Duration;
  canaries: boolean;
  /** The groups, or whether every member has been asked, may have changed. */
  onChange(): void;
}

/** The probes that only read: a member's role, its clock and its canaries. Each fails alone. */
export class ProbedMember {
  readonly connection: SharedConnection;
  readonly #surveys: ProbeHandle[];
  readonly #reads?: ProbeHandle;
  readonly member: TtlMember;
  readonly #store: TtlStore;
  readonly #setup: MemberSetup;
  readonly #context: Context;

  constructor(member: TtlMember, source: TtlSource, store: TtlStore, setup: MemberSetup, context: Context) {
    this.member = member;
    this.#store = store;
    this.#setup = setup;
    this.#context = context;
    this.connection = new SharedConnection(source, context.clock, (identity) => {
      if (!member.identify(identity)) return;
      store.regroup();
      setup.onChange();
      this.survey();
    });
    this.#surveys = [this.#probeState(), ...(source.clock ? [this.#probeClock()] : [])];
    if (setup.canaries && member.traits.measured) this.#reads = this.#probeCanaries();
  }

  survey(): void {
    for (const probe of this.#surveys) probe.runSoon();
  }

  /** There is new work for the canary reads. */
  wake(): void {
    this.#reads?.runSoon();
  }

  stop(): void {
    for (const probe of [...this.#surveys, this.#reads]) probe?.stop();
    this.connection.close();
  }

  /** Schedules a probe on this member's connection. Stopping it while it is idle leaves the connection to the others. */
  add<T>(probe: Omit<Probe<T>, 'target' | 'timeout' | 'abort'>, calls = 1): ProbeHandle {
    const { of, timeout } = this.#setup;
    let running = 0;
    return this.#context.scheduler.add({
      ...probe,
      target: `${of.group}/${of.member}`,
      of,
      timeout: timeout * calls,
      ask() {
        running++;
        return probe.ask().finally(() => running--);
      },
      abort: () => running > 0 && this.connection.close(),
    });
  }

  #probeState(): ProbeHandle {
    const asked = (at: Instant, state?: MemberState) => {
      if (this.#store.observeState(this.member, at, state)) this.#setup.onChange();
    };
    return this.add({
      probe: 'ttl_role',
      interval: this.#setup.interval,
      ask: () => this.connection.call((source) => source.state()),
      onAnswer: ({ sent, value }) => asked(sent, value.value),
      onFailure: () => asked(this.#context.clock.now()),
    });
  }

  #probeClock(): ProbeHandle {
    const { member } = this;
    const asked = (at: Instant) => {
      const first = member.askedAt.clock === -Infinity;
      member.askedAt.clock = at;
      this.#store.review(member);
      if (first) this.#setup.onChange();
    };
    return this.add({
      probe: 'ttl_clock',
      interval: this.#setup.interval,
      ask: async () => {
        const began = this.#context.clock.now();
        for (let sample = 0; sample < CLOCK_SAMPLES; sample++) {
          const reading = await this.connection.call((source) => (source as Required<TtlSource>).clock());
          member.observeClock(reading);
          const quick = reading.received - reading.sent <= Math.max(QUICK, reading.value.grain);
          if (quick || reading.received - began > this.#setup.timeout / CLOCK_SAMPLES) break;
        }
      },
      onAnswer: ({ sent }) => asked(sent),
      onFailure: () => {
        member.loseClock();
        asked(this.#context.clock.now());
      },
    });
  }

  #probeCanaries(): ProbeHandle {
    const { member } = this;
    const { clock } = this.#context;
    let notBefore = -Infinity;
    let task: ReturnType<TtlMember['next']>;
    const wait = () => Math.max(member.next()?.due ?? Infinity, notBefore) - clock.now();
    return this.add({
      probe: 'ttl_read',
      interval: () => Math.min(wait(), IDLE_WAIT),
      ask: async () => {
        task = member.next();
        if (!task || task.due - clock.now() > TIMER_SLOP) return undefined;
        const { wanted } = task;
        return this.connection.call((source) => (source as Required<TtlSource>).read(wanted));
      },
      onAnswer: ({ value }) => task && value && this.#store.observeRead(member, task, value),
      onFailure: () => {
        notBefore = clock.now() + WAIT_AFTER_FAILURE;
        member.readFailed(task, clock.now(), notBefore);
      },
    });
  }
}
