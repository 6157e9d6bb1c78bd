import { randomUUID } from 'node:crypto';
import type { ClockEvent } from '../clock/model.ts';
import { RemoteClock } from '../clock/trackers/remote.ts';
import type { Duration, Instant, Timed } from '../core/time.ts';
import type { FeedReply } from '../journal/model.ts';
import type { NodeClock } from '../systems/prometheus/node-exporter.ts';

const GRAIN: Duration = 1e-6;
/** The boot time is in whole seconds, so only a step of more than this must change it. */
const BOOT_TIME_GRAIN: Duration = 1;

/**
 * Turns a node_exporter's readings into the replies of an agent that watches only its host's clock, so that the hub
 * journals, places and reports them like any agent's. It has no exact uptime, so the hub's own stands in.
 */
export class NodeExporterFeed {
  readonly #id = randomUUID();
  readonly #clock = new RemoteClock();
  readonly #host?: string;
  readonly #longestGap: Duration;
  #epoch = '';
  #last?: { sent: Instant; received: Instant; bootTime: number };

  /** `host` replaces the exporter's name for it. After `longestGap` with no answer, the clock counts as unwatched. */
  constructor(host: string | undefined, longestGap: Duration) {
    this.#host = host;
    this.#longestGap = longestGap;
  }

  reply(reading: Timed<NodeClock>): FeedReply {
    const { sent, received, value } = reading;
    // A new epoch makes the time before it a blind spot, as an agent's reboot does.
    if (!this.#last || sent - this.#last.received > this.#longestGap) this.#epoch = randomUUID();
    const stamp = {
      host: this.#host ?? value.host,
      epoch: this.#epoch,
      uptime: (sent + received) / 2,
      wall: value.wall,
    };
    const event = this.#jump(reading, stamp.uptime);
    this.#last = { sent, received, bootTime: value.bootTime };
    return {
      daemon: this.#id,
      status: { ...stamp, clock: { sources: [] }, elections: [], ttl: [], probes: [] },
      records: event ? [{ ...stamp, event }] : [],
      more: false,
      missed: false,
    };
  }

  #jump({ sent, received, value }: Timed<NodeClock>, at: Instant): ClockEvent | undefined {
    const size = this.#clock.observe({ sent, received, value: { wall: value.wall, grain: GRAIN } }, value.host);
    const last = this.#last;
    if (size === undefined || !last) return undefined;
    const error = (received - sent + last.received - last.sent) / 2;
    const jump = { at, since: last.sent, size };
    if (value.bootTime !== last.bootTime || Math.abs(size) - error <= BOOT_TIME_GRAIN) return { type: 'step', ...jump };
    // No step, so one of the two hosts stood still. If that clock leapt ahead, it was the hub's.
    return size < 0 ? { type: 'freeze', ...jump, size: -size } : undefined;
  }
}
