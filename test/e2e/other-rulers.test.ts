import { beforeAll, test } from 'vitest';
import { prometheus2 } from '../rig/prometheus.ts';
import { expectEveryFault, injectFaults, monitor, siteNeeds, startSite } from '../rig/site.ts';
import { describeWith } from '../rig/suite.ts';
import { victoriaMetrics } from '../rig/victoria-metrics.ts';

const RULERS = { 'Prometheus 2.42': prometheus2, 'VictoriaMetrics, with vmalert at its default delays': 'vmalert' };

describeWith([prometheus2, victoriaMetrics, ...siteNeeds], 'from the servers to the webhook', () => {
  const chains = {};
  // Both watch the same faults at the same time.
  beforeAll(async () => {
    const sites = await Promise.all([startSite(), startSite()]);
    for (const [name, ruler] of Object.entries(RULERS))
      chains[name] = await Promise.all(sites.map((site) => monitor(site, ruler)));
    await injectFaults(...sites);
  });

  test.each(Object.keys(RULERS))('every fault arrives, and the healthy twin sends nothing, on %s', (name) =>
    expectEveryFault(...chains[name]),
  );
});
