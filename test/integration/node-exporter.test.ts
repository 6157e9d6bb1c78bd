import { hostname } from 'node:os';
import { beforeAll, expect, it } from 'vitest';
import { parseExposition, skewwatch, startDaemon } from '../rig/daemon.ts';
import { dashboards, queriesOf, runQuery } from '../rig/dashboard-queries.ts';
import { startMember } from '../rig/members.ts';
import { nodeExporter, startNodeExporter, withSteppableClock } from '../rig/node-exporter.ts';
import { startPrometheus } from '../rig/prometheus.ts';
import { firingAt, neverFired, ruleTools, testRules } from '../rig/promtool.ts';
import { describeWith } from '../rig/suite.ts';

describeWith([nodeExporter, ...ruleTools], 'hosts with only node_exporter', () => {
  let exporter;
  let real;
  beforeAll(async () => {
    exporter = await startNodeExporter();
    real = parseExposition(await (await fetch(`${exporter.url}/metrics`)).text());
  });

  /** The real exporter's series, with values that change from minute 12 on. `at` gives those at a scrape's second. */
  function host(instance, at, nodename = instance) {
    const valuesOf = (pick) => Array.from({ length: 121 }, (_, index) => pick(index * 15, index >= 48)).join(' ');
    const values = {
      node_time_seconds: valuesOf((t, later) => 1e6 + t + ((later && at(t).time) || 0)),
      node_boot_time_seconds: valuesOf((t, later) => 9e5 + ((later && at(t).boot) || 0)),
      node_uname_info: valuesOf(() => 1),
    };
    return Object.entries(values).map(([name, values]) => {
      const [{ labels }] = real.all(name);
      const all = Object.entries({ ...labels, ...(labels.nodename && { nodename }), instance, job: 'node' });
      return { series: `${name}{${all.map(([label, value]) => `${label}=${JSON.stringify(value)}`)}}`, values };
    });
  }
  const run = (hosts, ...promql_expr_test) =>
    testRules('node-exporter', [{ interval: '15s', input_series: hosts.flat(), promql_expr_test }], {
      selector: 'job="skewwatch"',
    });

  it.concurrent('NodeClockStep fires for 15 minutes for steps from a second', () =>
    run(
      [
        host('backward', () => ({ time: -30, boot: -30 })),
        host('second', () => ({ time: 1, boot: 1 })),
        host('second-back', () => ({ time: -1, boot: -1 })),
        host('beside-prometheus', () => ({ time: 0, boot: 5 })),
      ],
      firingAt('11m', 'NodeClockStep', 0),
      firingAt('13m', 'NodeClockStep', 4),
      firingAt('25m', 'NodeClockStep', 4),
      firingAt('30m', 'NodeClockStep', 0),
    ));

  it.concurrent("a reboot, a slow scrape, a tiny step, the scraper's step and a host with a daemon are silent", () =>
    run(
      [
        host('rebooted', () => ({ boot: 1e5 + 690 })),
        host('slow', (t) => ({ time: t < 900 ? 8 : 0 })),
        host('tiny', () => ({ time: 0.01, boot: 1 })),
        host('scraper-stepped', () => ({ time: -30 })),
        host('agent:9100', () => ({ time: -30, boot: -30 }), 'agent'),
        { series: 'skewwatch_daemon_info{job="skewwatch",instance="agent:19123",host="agent"}', values: '1x120' },
      ],
      neverFired('30m', 'NodeClockStep'),
    ));

  it.concurrent('the dashboard reads the real exporter through Prometheus', async ({ expect }) => {
    const stepped = await withSteppableClock(exporter);
    const server = await startPrometheus({ targets: [exporter, stepped] });
    await server.settle(2);
    stepped.step(-30);
    await server.settle(2);
    const to = Math.floor(Date.now() / 1000);
    const shown = {};
    for (const query of queriesOf(dashboards['node-exporter'])) {
      shown[query.title] = (await runQuery(server, query, { from: to - 120, to, step: 1 })).map(({ values }) =>
        values.at(-1),
      );
    }
    expect(shown).toMatchObject({ Hosts: [2], 'Hosts stepped': [0], 'Clock steps': [-30] });
    expect(shown.Spread[0]).toBeGreaterThan(25);
    expect(shown['Ahead of Prometheus']).toHaveLength(2);
  });

  it.concurrent('a hub that follows it names the step as the cause of an overlap', async ({ expect }) => {
    const stepped = await withSteppableClock(exporter);
    const [a, b] = [await startMember('a', true), await startMember('b')];
    const members = [
      { ...a.config, host: 'db-1' },
      { ...b.config, host: hostname() },
    ];
    const hub = await startDaemon({
      host: 'hub',
      elections: [{ name: 'billing', kind: 'http', members }],
      agents: { node_exporters: [{ url: stepped.url, host: 'db-1' }, `${exporter.url}/metrics`] },
    });
    await hub.until(async () => (await hub.value('skewwatch_agents', { state: 'up' })) === 2);
    await hub.until(() => hub.value('skewwatch_member_leading_seconds'));
    stepped.step(-30);
    b.reply = { leader: true };
    const text = async () => (await hub.metrics()).all('skewwatch_overlap_age_seconds')[0]?.labels.text;
    const STEP = /Likely cause: a's clock stepped back (30|29\.\d+|30\.\d+) s/;
    await expect.poll(text, { timeout: 30_000 }).toMatch(STEP);
    await hub.stop('SIGTERM');
    const { stdout } = await skewwatch(['report', hub.storage, '--format=json']);
    const lanes = JSON.parse(stdout).timeline.groups.find(({ kind }) => kind === 'clock').lanes;
    const stepsOf = (host) => lanes.find(({ name }) => name === host).marks.filter(({ type }) => type === 'step');
    expect([stepsOf('db-1').length, stepsOf(hostname()).length]).toEqual([1, 0]);
  });

  it('an exporter with a collector off is named, with the remedy', async () => {
    const partial = await startNodeExporter(['time']);
    const hub = await startDaemon({ agents: { node_exporters: [partial.url] } });
    await hub.until(() => hub.value('skewwatch_probe_failures_total', { probe: 'agent', reason: 'malformed' }));
    expect((await skewwatch(['check', hub.url])).stdout).toMatch(/uname\s+collector/);
  });
});
