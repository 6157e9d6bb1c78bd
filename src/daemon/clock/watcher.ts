import { Discipline } from '../../clock/discipline.js';
import { FreezeDetector } from '../../clock/freeze.js';
import type { Jump } from '../../clock/server-filter.js';
import { judge, VERDICT_STATES } from '../../clock/verdict.js';
import type { ClockConfig } from '../../config/clock.js';
import { DEFAULT_NTP_INTERVAL } from '../../config/clock-defaults.js';
import { clockMetrics } from '../../metrics/catalogue/clock.js';
import { NO_LABELS } from '../../metrics/metric.js';
import type { ClockStatus } from '../../model/clock.js';
import { systemClock } from '../../systems/kernel/clock.js';
import { loadLibc } from '../../systems/kernel/libc.js';
import { directSockets } from '../../systems/kernel/packet-times.js';
import { kernelReading, plainReading, procReading } from '../../systems/kernel/readings.js';
import type { Context, Watcher } from '../context.js';
import { watchTimeDaemon } from './daemon-source.js';
import { watchKernel } from './kernel-watch.js';
import { LocalWatch } from './local-watch.js';
import { watchServer } from './server-source.js';
import type { Source } from './source.js';
import { collectSource } from './source-metrics.js';

export interface ClockWatcher extends Watcher<ClockStatus> {
  /** Changes the sources. Step detection and its counters go on. */
  reconfigure(config: ClockConfig): void | Promise<void>;
}

const STATE_LABELS = VERDICT_STATES.map((state) => ({ state }));

export async function watchClock(initial: ClockConfig, context: Context): Promise<ClockWatcher> {
  const { clock, scheduler } = context;
  // The kernel knows nothing of a simulated clock.
  const onLinux = process.platform === 'linux' && clock === (await systemClock());
  const libc = onLinux ? await loadLibc() : undefined;
  const readPlainly = onLinux ? procReading : plainReading;
  const local = new LocalWatch(() => (libc ? kernelReading(libc, clock) : readPlainly(clock)), libc, context);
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
  function survey() {
    const now = local.check();
    const daemonView = timeDaemon?.view(now);
    const views = [daemonView, ...[...servers.values()].map((server) => server.view(now))].filter((view) => !!view);
    for (const view of views) {
      view.smears ||= config?.smearing?.includes(view === daemonView ? 'daemon' : view.labels.source) ?? false;
    }
    const candidates = views.flatMap(({ measurement, smears }) =>
      typeof measurement === 'string' ? [] : { ...measurement, smears },
    );
    const { measurement, states } = judge(candidates, daemonView?.smears);
    const sources = views.map((view) => ({
      view,
      state: typeof view.measurement === 'string' ? view.measurement : (states.shift() ?? 'no_majority'),
    }));
    return { now, verdict: measurement, sources };
  }

  reconfigure(initial);
  return {
    reconfigure,
    collect(samples) {
      const { verdict, sources } = survey();
      samples.add(clockMetrics.wall, NO_LABELS, clock.wall());
      samples.add(clockMetrics.offset, NO_LABELS, verdict?.offset);
      samples.add(clockMetrics.errorBound, NO_LABELS, verdict?.error);
      samples.add(clockMetrics.synchronised, NO_LABELS, discipline.synchronised);
      for (const labels of STATE_LABELS) {
        samples.add(clockMetrics.sources, labels, sources.filter(({ state }) => state === labels.state).length);
      }
      for (const { view, state } of sources) collectSource(samples, view, state);
      local.collect(samples);
      kernel?.collect(samples);
    },
    status() {
      const { now, verdict, sources } = survey();
      return {
        offset: verdict?.offset,
        errorBound: verdict?.error,
        synchronised: discipline.synchronised,
        resolution: local.tracker.resolution,
        recent: local.recent.slots(now.at).map(({ event }) => event),
        sources: sources.map(({ view: { labels, measurement }, state }) => ({
          ...labels,
          ...(typeof measurement !== 'string' && { offset: measurement.offset, errorBound: measurement.error }),
          ...(state !== 'selected' && { excluded: state }),
        })),
      };
    },
    stop() {
      for (const part of [timeDaemon, ...servers.values(), kernel, local]) part?.stop();
    },
  };
}
