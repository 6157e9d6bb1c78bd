import type { Context, Watcher } from '../core/context.ts';
import { NO_LABELS } from '../core/metric.ts';
import { systemClock } from '../systems/kernel/clock.ts';
import { loadLibc } from '../systems/kernel/libc.ts';
import { directSockets } from '../systems/kernel/packet-times.ts';
import { kernelReading, plainReading, procReading } from '../systems/kernel/readings.ts';
import { isTimeDaemon } from '../systems/time-daemons.ts';
import type { ClockConfig } from './config.ts';
import { DEFAULT_NTP_INTERVAL } from './config-defaults.ts';
import { watchTimeDaemon } from './daemon-source.ts';
import { watchKernel } from './kernel-watch.ts';
import { LocalWatch } from './local-watch.ts';
import { clockMetrics } from './metrics.ts';
import type { ClockStatus } from './model.ts';
import { type Members, RemoteWatch } from './remote-watch.ts';
import { watchServer } from './server-source.ts';
import type { Source } from './source.ts';
import { collectSource } from './source-metrics.ts';
import { Discipline } from './trackers/discipline.ts';
import { FreezeDetector } from './trackers/freeze.ts';
import { LeadingHosts } from './trackers/leaders.ts';
import type { Motion } from './trackers/motion.ts';
import { HOUR } from './trackers/recent.ts';
import type { Jump } from './trackers/server-filter.ts';
import { selectSources, VERDICT_STATES } from './trackers/source-selection.ts';

export interface ClockWatcher extends Watcher<ClockStatus> {
  /** Changes the sources. Step detection and its counters go on. */
  reconfigure(config: ClockConfig): void | Promise<void>;
  /** The verdict of the sources. Unlike `status`, it records no step, so a scrape may ask. */
  peek(): Pick<ClockStatus, 'offset' | 'errorBound'>;
}

const STATE_LABELS = VERDICT_STATES.map((state) => ({ state }));

export async function watchClock(initial: ClockConfig, context: Context, members: Members): Promise<ClockWatcher> {
  const { clock, scheduler } = context;
  // Tests pass a simulated clock, which must not be mixed with the kernel's readings.
  const onLinux = process.platform === 'linux' && clock === (await systemClock());
  const libc = onLinux ? await loadLibc() : undefined;
  const readPlainly = onLinux ? procReading : plainReading;
  const leaders = new LeadingHosts(context.history, members.hostOf);
  const remote = new RemoteWatch(members, leaders, context);
  const stopListening = context.listen((event) => {
    leaders.observe(event);
    remote.observe(event);
  });
  const local = new LocalWatch(() => (libc ? kernelReading(libc, clock) : readPlainly(clock)), libc, leaders, context);
  const discipline = new Discipline();
  const kernel = onLinux ? watchKernel(libc, scheduler, discipline) : undefined;
  const freezes = new FreezeDetector();
  const servers = new Map<string, Source>();
  let timeDaemon: Source | undefined;
  let config: ClockConfig | undefined;

  const services = {
    clock,
    scheduler,
    discipline,
    // A double holds the wall clock to a quarter of a microsecond; Date.now() holds it to a millisecond.
    grain: libc ? 1e-6 : 1e-3,
    direct: libc && directSockets(libc),
    check: () => local.check(),
    onFrequency(frequency: number) {
      local.tracker.slew.steadyRate = frequency;
    },
    onJump(source: string, jump: Jump) {
      const views = [...servers.values()].map((server) => server.view(local.tracker.motion));
      const freeze = freezes.observe(
        source,
        jump,
        views.filter((view) => typeof view?.measurement === 'object').length,
      );
      if (freeze) local.record(freeze);
    },
  };

  function reconfigure(next: ClockConfig) {
    if (next.daemon !== config?.daemon) {
      timeDaemon?.stop();
      timeDaemon = watchTimeDaemon(next.daemon, services);
    }
    for (const [name, server] of servers) {
      if (next.ntp_servers.includes(name) && next.ntp_interval === config?.ntp_interval) continue;
      server.stop();
      servers.delete(name);
    }
    for (const name of next.ntp_servers) {
      if (!servers.has(name)) servers.set(name, watchServer(name, next.ntp_interval ?? DEFAULT_NTP_INTERVAL, services));
    }
    config = next;
  }

  /** Every source, and the verdict over them, as of this moment. */
  function survey(now: Motion) {
    const daemonView = timeDaemon?.view(now);
    const views = [daemonView, ...[...servers.values()].map((server) => server.view(now))].filter((view) => !!view);
    for (const view of views) {
      view.smears ||= config?.smearing?.includes(view === daemonView ? 'daemon' : view.labels.source) ?? false;
    }
    const candidates = views.flatMap(({ measurement, smears }) =>
      typeof measurement === 'string' ? [] : { ...measurement, smears },
    );
    const { measurement, states } = selectSources(candidates, daemonView?.smears);
    const sources = views.map((view) => ({
      view,
      state: typeof view.measurement === 'string' ? view.measurement : (states.shift() ?? 'no_majority'),
    }));
    return { now, verdict: measurement, sources };
  }

  reconfigure(initial);
  return {
    reconfigure,
    peek() {
      const { verdict } = survey(local.peek());
      return { offset: verdict?.offset, errorBound: verdict?.error };
    },
    collect(samples) {
      const { now, verdict, sources } = survey(local.peek());
      samples.add(clockMetrics.wall, NO_LABELS, clock.wall());
      samples.add(clockMetrics.offset, NO_LABELS, verdict?.offset);
      samples.add(clockMetrics.errorBound, NO_LABELS, verdict?.error);
      samples.add(clockMetrics.synchronised, NO_LABELS, discipline.synchronised);
      for (const labels of STATE_LABELS) {
        const count = sources.filter(({ state }) => state === labels.state).length;
        if (count > 0 || labels.state === 'selected') samples.add(clockMetrics.sources, labels, count);
      }
      for (const { view, state } of sources) collectSource(samples, view, state);
      local.collect(samples, now.at);
      remote.collect(
        samples,
        now.at,
        verdict,
        local.recent.slots(now.at).map(({ event }) => event),
      );
      kernel?.collect(samples);
    },
    status() {
      const { now, verdict, sources } = survey(local.check());
      return {
        offset: verdict?.offset,
        errorBound: verdict?.error,
        synchronised: discipline.synchronised,
        resolution: local.tracker.resolution,
        recent: local.recent.slots(now.at).flatMap(({ event }) => (now.at - event.at < HOUR ? event : [])),
        sources: sources.map(({ view: { labels, measurement }, state }) => ({
          ...labels,
          ...(isTimeDaemon(labels.source) && { timeDaemon: true }),
          ...(typeof measurement !== 'string' && { offset: measurement.offset, errorBound: measurement.error }),
          ...(state !== 'selected' && { excluded: state }),
        })),
      };
    },
    stop() {
      for (const part of [timeDaemon, ...servers.values(), kernel, local]) part?.stop();
      stopListening();
    },
  };
}
