import type { Samples } from '../core/metric.ts';
import { clockMetrics } from './metrics.ts';
import type { Peer } from './model.ts';
import type { SourceView } from './source.ts';

const answeredShare = (reach: number) => reach.toString(2).replaceAll('0', '').length / 8;

function collectPeers(samples: Samples, source: string, peers: readonly Peer[]): void {
  // ntpd can list one address twice, and a repeated series would fail the scrape.
  for (const [peer, { state, reach, offset, stratum }] of new Map(peers.map((peer) => [peer.name, peer]))) {
    const labels = { source, peer };
    samples.add(clockMetrics.peerState, { ...labels, state }, 1);
    samples.add(clockMetrics.peerReach, labels, answeredShare(reach));
    samples.add(clockMetrics.peerOffset, labels, offset);
    samples.add(clockMetrics.peerStratum, labels, stratum);
  }
}

export function collectSource(samples: Samples, view: SourceView, state: string): void {
  const { labels, measurement, facts, peers = [] } = view;
  samples.add(clockMetrics.ntpState, { ...labels, state }, 1);
  if (typeof measurement !== 'string') {
    samples.add(clockMetrics.ntpOffset, labels, measurement.offset);
    samples.add(clockMetrics.ntpErrorBound, labels, measurement.error);
    samples.add(clockMetrics.ntpAge, labels, measurement.age);
    samples.add(clockMetrics.ntpDelay, labels, measurement.delay);
  }
  if (facts) {
    samples.add(clockMetrics.ntpStratum, labels, facts.stratum);
    samples.add(clockMetrics.ntpLeap, labels, facts.leap);
    samples.add(clockMetrics.ntpRootDelay, labels, facts.rootDelay);
    samples.add(clockMetrics.ntpRootDispersion, labels, facts.rootDispersion);
    samples.add(clockMetrics.ntpReference, { ...labels, reference: facts.reference }, 1);
  }
  samples.add(clockMetrics.ntpFrequency, labels, view.frequency);
  samples.add(clockMetrics.ntpJitter, labels, view.jitter);
  collectPeers(samples, labels.source, peers);
}
