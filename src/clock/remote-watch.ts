import type { Context } from '../core/context.ts';
import type { Samples } from '../core/metric.ts';
import type { Duration, Instant } from '../core/time.ts';
import { thresholds } from '../findings/thresholds.ts';
import type { Event } from '../journal/model.ts';
import { clockMetrics } from './metrics.ts';
import type { ClockEvent, HostOf, Measurement, MemberClock } from './model.ts';
import type { LeadingHosts } from './trackers/leaders.ts';
import { remoteOffsets } from './trackers/remote-offsets.ts';
import { RemoteSteps } from './trackers/remote-steps.ts';

/** After a freeze, our time sources are wrong until each has been polled again. */
const LONGEST_POLL: Duration = 1200;

/** The members of this daemon's elections and TTL stores, as far as their clocks matter. */
export interface Members {
  hostOf: HostOf;
  /** Those whose clock is known now. It changes nothing, so a scrape may call it. */
  clocks(): MemberClock[];
}

/** Exports the clocks that members' replies show, by host, so that a host with no daemon can alert too. */
export class RemoteWatch {
  readonly #steps = new RemoteSteps();
  readonly #members: Members;
  readonly #leaders: LeadingHosts;
  readonly #host: string;

  constructor(members: Members, leaders: LeadingHosts, { host }: Context) {
    this.#members = members;
    this.#leaders = leaders;
    this.#host = host;
  }

  observe(event: Event): void {
    if (event.type === 'freeze') this.#steps.observeFreeze(event.at, event.size);
    if (event.type !== 'member_step' && event.type !== 'store_step') return;
    const { at, size } = event;
    const group = 'store' in event ? event.store : event.election;
    const host = event.host ?? this.#members.hostOf(group, event.member);
    const led = (size < 0 && this.#leaders.ledSince(host, at)) || undefined;
    const hosts = size < 0 ? 0 : new Set(this.#byHost().keys()).difference(new Set([this.#host])).size;
    this.#steps.add(host, `${event.type}\n${group}\n${event.member}`, { type: 'step', at, size, led }, hosts);
  }

  /** `verdict` and `ownEvents` are those of this host's own clock. */
  collect(samples: Samples, now: Instant, verdict: Measurement | undefined, ownEvents: ClockEvent[]): void {
    for (const { labels, event } of this.#steps.slots(now)) {
      const { host, slot, led } = labels;
      const directed = { host, direction: event.size < 0 ? 'backward' : 'forward', slot, led };
      samples.add(clockMetrics.remoteStep, directed, event.size);
      samples.add(clockMetrics.remoteStepAge, directed, now - event.at);
    }
    const observer = {
      host: this.#host,
      verdict: now - this.#steps.frozenAt < LONGEST_POLL ? undefined : verdict,
      jumped: ownEvents.some(({ size }) => Math.abs(size) > thresholds.clockOffset),
    };
    // A right clock has no series, which keeps a daemon with many members cheap to scrape.
    for (const { host, reference, offset } of remoteOffsets(this.#byHost(), observer))
      if (offset !== 0) samples.add(clockMetrics.remoteOffset, { host, reference }, offset);
  }

  /** The most precise reading of each host. */
  #byHost(): Map<string, Measurement> {
    const best = new Map<string, Measurement>();
    for (const clock of this.#members.clocks())
      if (clock.error < (best.get(clock.host)?.error ?? Infinity)) best.set(clock.host, clock);
    return best;
  }
}
