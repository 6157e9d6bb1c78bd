import { expect } from 'vitest';
import { startDaemon } from './daemon.ts';
import { startPrometheus } from './prometheus.ts';

/** The election alerts that have ever fired, once the rules have caught up. */
export async function electionAlerts(prometheus) {
  await prometheus.settle(2);
  return (await prometheus.everFired()).filter((name) => /Leader|Store|Term|Election/.test(name));
}

/** One daemon that watches these elections, and a Prometheus with the rules. */
export async function watchElections(elections, thresholds = undefined) {
  const daemon = await startDaemon({ elections });
  const prometheus = await startPrometheus({ targets: [daemon], thresholds });
  /** A metric of one election, by member. */
  async function byMember(metric, election = elections[0].name) {
    const samples = (await daemon.metrics()).all(`skewwatch_${metric}`, { election });
    return Object.fromEntries(samples.map(({ labels, value }) => [labels.member ?? labels.holder, value]));
  }
  return {
    daemon,
    prometheus,
    byMember,
    sees: (metric, values, election = undefined) => expect.poll(() => byMember(metric, election)).toEqual(values),
    alerts: () => electionAlerts(prometheus),
    async fires(name) {
      await expect.poll(() => prometheus.firing(name)).not.toEqual([]);
      return prometheus.firing(name);
    },
    stop: () => Promise.all([daemon.stop('SIGTERM'), prometheus.stop()]),
  };
}
