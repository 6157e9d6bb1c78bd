import { vi } from 'vitest';
import { createLog } from '../../src/core/log.ts';
import { Samples } from '../../src/core/metric.ts';
import { ProbeError } from '../../src/core/probe.ts';
import { Scheduler } from '../../src/core/scheduler.ts';
import { Listeners } from '../../src/daemon/listeners.ts';
import * as table from '../../src/systems/table.ts';
import { watchTtl } from '../../src/ttl/watcher.ts';

/**
 * The real watcher and scheduler on simulated time, for what a real server cannot be made to show: a frozen observer,
 * hours of running, exact truth. The first member writes. Each judges a deadline by its own clock, `offset` ahead.
 */
export function simulate(members, { kind = {}, config = {}, delay = () => 0.001, rows = false, tokens = false } = {}) {
  vi.useFakeTimers({ now: 0 });
  vi.clearAllTimers();
  const skipped = { world: 0, observer: 0 };
  const time = () => Date.now() / 1000 + skipped.world;
  const records = new Map();
  const events = [];
  const listeners = new Listeners();

  function source(member) {
    const wall = () => time() + (member.offset ?? 0);
    const travel = () => new Promise((resolve) => setTimeout(resolve, (member.delay ?? delay()) * 1000));
    const remote = (work) => async (argument) => {
      await travel();
      if (member.down) throw new ProbeError('refused', 'down');
      const result = work(argument);
      await travel();
      return result;
    };
    const reached = (at) => at + (member.lag ?? 0) <= Math.min(time(), member.cutAt ?? Infinity);
    function readClock() {
      if (member.hidesClock) throw new ProbeError('denied', 'denied');
      return { wall: wall(), grain: 0 };
    }
    return {
      state: remote(() => ({ writer: member === Object.values(members)[0] })),
      clock: kind.deadlineClock === 'none' ? undefined : remote(readClock),
      write: remote(({ key, lifetime }) => {
        member.beforeWrite?.(key);
        records.set(key, { at: time(), start: wall(), deadline: wall() + lifetime, removedAt: Infinity });
        return { handle: key };
      }),
      read: remote((key) => {
        member.reads = (member.reads ?? 0) + 1;
        const record = records.get(key);
        if (record?.at < member.failsBefore) throw new ProbeError('moved', 'moved');
        if (record?.at < member.forgotBefore) return 'expired';
        if (!record || !reached(record.at) || reached(record.removedAt) || member.refuses) return 'missing';
        if (tokens && wall() < record.start) return 'missing';
        if ((member.judgesByWriter ? time() : wall()) <= record.deadline || member.neverExpires) return 'served';
        return rows ? 'expired' : 'missing';
      }),
      remove: tokens ? undefined : remote((key) => remove(key, member)),
      sweep: rows ? remote(() => {}) : undefined,
      close() {},
    };
  }
  function remove(key, member) {
    if (member.deniesDelete) throw new ProbeError('denied', 'denied');
    records.get(key).removedAt = time();
  }

  const [first, ...rest] = Object.keys(members);
  vi.spyOn(table, 'kindOf').mockReturnValue({
    deadlineClock: 'writer',
    grain: 0,
    resolution: 0.004,
    canaryTtl: { min: 1 },
    slack: () => ({ early: 0, late: 0 }),
    connect: ({ name }) => source(members[name]),
    issuer: () => (tokens ? source(members[first]) : undefined),
    ...kind,
  });
  const clock = { epoch: 'e', now: () => Date.now() / 1000 + skipped.observer, wall: time };
  const emit = (event) => {
    events.push(event);
    listeners.tell(event);
  };
  const services = { clock, log: createLog('silent'), emit };
  const context = { ...services, host: 'h', history: [], scheduler: new Scheduler(services), listen: listeners.add };
  const endpoint = (name) => ({ name, url: `sim://${name}.example.net`, ...members[name].endpoint });
  const configOf = (names) => ({
    name: 's',
    kind: 'sim',
    interval: 5,
    timeout: 2,
    canary: { ttl: 10 },
    members: names.map(endpoint),
    ...config,
  });
  const all = tokens ? rest : [first, ...rest];
  let watcher = watchTtl(configOf(all), context);

  return {
    emit,
    time,
    run: (seconds) => vi.advanceTimersByTimeAsync(seconds * 1000),
    /** A reload that changes only the members. */
    keepMembers: (names) => watcher.reconfigure(configOf(names)),
    /** A reload that changes more. */
    async replaceWatcher() {
      await Promise.all([watcher.stop(), vi.advanceTimersByTimeAsync(100)]);
      watcher = watchTtl(configOf(all), context);
    },
    flush() {
      for (const record of records.values()) record.removedAt = Math.min(record.removedAt, time());
    },
    /** The world moves on, and the observer's clock does not. */
    freeze(seconds) {
      skipped.world += seconds;
    },
    /** Time passes for all, and the observer runs nothing. */
    stall(seconds) {
      skipped.world += seconds;
      skipped.observer += seconds;
    },
    stored: (writtenBefore = Infinity) =>
      [...records.values()].filter(({ at, removedAt }) => at < writtenBefore && removedAt === Infinity).length,
    storeStatus: () => watcher.status(),
    events: (type) => events.filter((event) => event.type === type),
    status: (name) => watcher.status().members.find((member) => member.name === name),
    metric(name, labels) {
      const samples = new Samples();
      watcher.collect(samples);
      const [, family = []] = [...samples.families].find(([metric]) => metric.name === `skewwatch_ttl_${name}`) ?? [];
      return family.find((sample) => Object.entries(labels).every(([key, value]) => sample.labels[key] === value))
        ?.value;
    },
  };
}
