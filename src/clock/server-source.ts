import { ProbeError } from '../core/probe.ts';
import type { Scheduler } from '../core/scheduler.ts';
import type { Duration } from '../core/time.ts';
import { isLoopback, parseEndpoint } from '../systems/ntp/address.ts';
import { NtpClient, type NtpOptions } from '../systems/ntp/client.ts';
import { isOwnClock } from '../systems/ntp/packet.ts';
import { NTP_PORT } from './config-defaults.ts';
import type { SourceFacts } from './model.ts';
import { abortable, type Source } from './source.ts';
import type { Motion } from './trackers/motion.ts';
import { isPool, PollPlan } from './trackers/poll-plan.ts';
import { type Jump, ServerFilter } from './trackers/server-filter.ts';
import { knownToSmear } from './trackers/smear.ts';

/** It covers a slow name lookup too. */
const TIMEOUT: Duration = 10;
const START_SPREAD: Duration = 0.5;
/** After these failures the server cannot be trusted, so its earlier samples are dropped too. */
const DISCREDITING = ['unsynchronised', 'malformed', 'kiss_deny'];

export interface ServerServices extends Pick<NtpOptions, 'clock' | 'grain' | 'direct'> {
  scheduler: Scheduler;
  check(): Motion;
  onJump(source: string, jump: Jump): void;
}

/** Polls one NTP server. */
export function watchServer(source: string, interval: Duration, services: ServerServices): Source {
  const { scheduler, check, onJump } = services;
  const endpoint = parseEndpoint(source, NTP_PORT) ?? { host: source, port: NTP_PORT };
  const pool = isPool(endpoint.host);
  const client = new NtpClient(endpoint, { ...services, eagerLookup: !pool });
  const plan = new PollPlan(interval, pool);
  const filter = new ServerFilter();
  const labels = { source };
  let last: { address: string; facts: SourceFacts } | undefined;
  let absence = 'pending';

  const probe = scheduler.add({
    probe: 'ntp',
    target: source,
    delay: Math.random() * START_SPREAD,
    interval: () => plan.wait(Math.random()),
    timeout: TIMEOUT,
    ...abortable(async (signal) => {
      const before = check();
      const outcome = client.ask(signal);
      // A step can also make a good reply look malformed, so it is looked for either way.
      const unanswered = await outcome.then(
        () => false,
        (error) => error?.reason !== 'malformed',
      );
      const motion = check();
      if (motion.steps !== before.steps && !unanswered) {
        throw new ProbeError('clock_step', 'the clock was stepped during the exchange, which will be repeated');
      }
      const report = await outcome;
      const slewed = Math.abs(motion.moved - before.moved) + Math.abs(motion.slowSlew - before.slowSlew);
      return { report, sample: { ...report, error: report.error + slewed, motion } };
    }),
    onAnswer({ value: { report, sample } }) {
      const address = client.asked ?? endpoint.host;
      plan.succeeded();
      if (address !== last?.address) filter.clear();
      last = { address, facts: report };
      // A local time daemon that follows only this host's clock would always give an offset of 0.
      const mirror = isLoopback(address) && endpoint.port === NTP_PORT && isOwnClock(report.reference);
      absence = mirror ? 'local_clock' : 'stale';
      if (mirror) return filter.clear();
      const jump = filter.add(sample);
      if (jump) onJump(source, jump);
    },
    onFailure({ reason }) {
      plan.failed(reason, client.asked !== undefined);
      absence = reason;
      if (DISCREDITING.includes(reason)) filter.clear();
    },
  });

  return {
    stop: probe.stop,
    view(now) {
      const fresh = filter.newest && now.at - filter.newest.motion.at < plan.staleAfter;
      const standing = fresh && filter.read(now);
      if (!standing || !last) return { labels, measurement: absence, smears: false };
      const { offset, error, sample } = standing;
      return {
        labels,
        measurement: { offset, error, age: now.at - sample.motion.at, delay: sample.delay },
        smears: [endpoint.host, last.address, last.facts.reference].some(knownToSmear),
        facts: last.facts,
      };
    },
  };
}
