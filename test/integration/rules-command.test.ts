import { readdirSync, readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { alertmanager, startAlertmanager } from '../rig/alertmanager.ts';
import { command, skewwatch } from '../rig/daemon.ts';
import { scratchFile, start } from '../rig/processes.ts';
import { prometheus } from '../rig/prometheus.ts';
import { promtool } from '../rig/promtool.ts';
import { describeWith } from '../rig/suite.ts';

const byName = (groups) => groups.toSorted((a, b) => a.name.localeCompare(b.name));

describeWith([prometheus], 'skewwatch rules', () => {
  test('prints the shipped rules by default', async () => {
    const files = readdirSync('alerts').filter((file) => file.endsWith('.rules.yml'));
    const shipped = files.flatMap((file) => parse(readFileSync(`alerts/${file}`, 'utf8')).groups);
    expect(byName(parse((await skewwatch(['rules'])).stdout).groups)).toEqual(byName(shipped));
  });

  test("gives rules that work with the user's selector, labels, thresholds and addresses", async () => {
    const flags = [
      '--selector={job="sw"}',
      '--group-by=env, region',
      '--alert-labels=squad',
      '--set=split_brain_hold=2m',
      '--runbook-url=https://wiki.example/r/',
    ];
    const { stdout } = await skewwatch(['rules', ...flags]);
    expect(stdout).toContain('runbook_url: https://wiki.example/r/MultipleLeaders.md');
    const series = Object.entries({ paged: 'sw', unselected: 'other' }).map(([election, job]) => ({
      series: `skewwatch_overlap_age_seconds{election="${election}",overlap="${election}",job="${job}",env="hub",agent_env="prod",agent_region="eu",squad="db"}`,
      values: '_x20 0+5x40',
    }));
    const expr = 'count by (election, env, region, squad) (ALERTS{alertname="MultipleLeaders"})';
    const checks = [
      {
        expr,
        eval_time: '3m',
        exp_samples: [{ labels: '{election="paged",env="prod",region="eu",squad="db"}', value: 1 }],
      },
      { expr, eval_time: '5m', exp_samples: [] },
    ];
    const file = {
      rule_files: [scratchFile('rules.yml', stdout)],
      evaluation_interval: '15s',
      tests: [{ interval: '5s', input_series: series, promql_expr_test: checks }],
    };
    expect(await promtool(['test', 'rules', scratchFile('test.yml', JSON.stringify(file))])).toMatchObject({ code: 0 });
  });

  test.each(['--group-by=', '--selector=job=~"a\\\\.b|$1",', '--selector=job=~`a\\.b` # ours\n, "zone"=\'a  b\''])(
    'gives valid rules with %s',
    async (flag) => {
      const { stdout } = await skewwatch(['rules', flag]);
      expect(await promtool(['check', 'rules', '--lint-fatal', scratchFile('rules.yml', stdout)])).toMatchObject({
        code: 0,
      });
    },
  );

  test('prints a PrometheusRule', async () => {
    const { stdout } = await skewwatch([
      'rules',
      '--format=prometheusrule',
      '--namespace=monitoring',
      '--label=release=prom',
    ]);
    const { spec, ...resource } = parse(stdout);
    expect(resource).toEqual({
      apiVersion: 'monitoring.coreos.com/v1',
      kind: 'PrometheusRule',
      metadata: { name: 'skewwatch', namespace: 'monitoring', labels: { release: 'prom' } },
    });
    expect(spec.groups.map((group) => group.name)).toContain('skewwatch-split-brain');
  });

  test('ends quietly when its reader leaves', async () => {
    const run = start(process.execPath, [command, 'rules']);
    run.child.stdout.destroy();
    expect([await run.exited, run.output()]).toEqual([0, '']);
  });

  test.each([
    ['--set=no_leader_fro=5m', /did you mean "no_leader_for"/],
    ['--set=no_leader_for=5', /expected a duration/],
    ['--set=split_brain_hold=0s', /expected more than 0/],
    ['--selector=job="x"} or up{', /expected label matchers/],
    ['--selector=job="x",election="billing"', /"election" is one of skewwatch's own labels/],
    ['--selector=job=~"a\\.b"', /in a pattern write/],
    ['--selector=job=~"(?=a)"', /RE2 syntax/],
    ['--selector=job="x"} # ', /expected label matchers/],
    ['--selector=__name__="up"', /expected label matchers/],
    ['--alert-labels=member', /own labels/],
    ['--label=team=sre', /add --format prometheusrule/],
    ['--group-by=election', /own labels/],
    ['--group-by=instance', /would hide a second leader/],
  ])('refuses %s', async (flag, message) => {
    expect(await skewwatch(['rules', flag])).toMatchObject({ code: 2, output: expect.stringMatching(message) });
  });
});

describeWith([alertmanager], 'the shipped routes', () => {
  test('bring the documented test page to the pager while a critical clock alert fires on the same host', async () => {
    const { address, received } = await startAlertmanager();
    const add = (...labels) =>
      start(alertmanager.bin('amtool'), ['alert', 'add', `--alertmanager.url=http://${address}`, ...labels], {
        env: alertmanager.env,
      }).exited;
    expect(await add('alertname=ClockStep', 'severity=critical', 'host=h', 'election=skewwatch-test')).toBe(0);
    expect(
      await add('alertname=MultipleLeaders', 'severity=critical', 'host=h', 'election=skewwatch-test', 'test=true'),
    ).toBe(0);
    await expect
      .poll(() => received.find((alert) => alert.labels.alertname === 'MultipleLeaders')?.receiver)
      .toBe('pager');
  });

  test("make one thread of an election's warnings, and none beside its page", async () => {
    const { address } = await startAlertmanager();
    const warnings = ['StaleLeader', 'LeaderUnreachable', 'SkewwatchBlind'];
    const alerts = [
      { alertname: 'MultipleLeaders', severity: 'critical', election: 'split' },
      ...['split', 'paused'].flatMap((election) =>
        warnings.map((alertname) => ({ alertname, severity: 'warning', election })),
      ),
    ];
    await fetch(`http://${address}/api/v2/alerts`, {
      method: 'POST',
      headers: { 'content-type': 'application/json' },
      body: JSON.stringify(alerts.map((labels) => ({ labels }))),
    });
    const threads = async () =>
      (await (await fetch(`http://${address}/api/v2/alerts/groups?inhibited=false`)).json())
        .map(({ receiver, labels, alerts }) => [receiver.name, labels.election, alerts.length])
        .sort();
    await expect.poll(threads).toEqual([
      ['pager', 'split', 1],
      ['tickets', 'paused', 3],
    ]);
  });
});
