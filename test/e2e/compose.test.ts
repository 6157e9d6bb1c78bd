import { execFileSync } from 'node:child_process';
import { existsSync, globSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { alertmanager, relocatedProgram } from '../rig/alertmanager.ts';
import { chrony, startChronyd } from '../rig/chrony.ts';
import { command, startDaemon } from '../rig/daemon.ts';
import { conda } from '../rig/packages.ts';
import { freePort, scratchFile, scratchFolder, start, until } from '../rig/processes.ts';
import { prometheus } from '../rig/prometheus.ts';
import { describeWith } from '../rig/suite.ts';

const compose = conda('docker-compose');
const root = fileURLToPath(new URL('../..', import.meta.url));

function services(args = [], env = {}) {
  const flags = [...args, 'config', '--format=json'];
  return JSON.parse(execFileSync(compose.bin('docker-compose'), flags, { cwd: root, env, encoding: 'utf8' })).services;
}

/** Where a path in the container lies on this machine. */
function outside({ volumes }, path) {
  const mount = volumes.find(({ target }) => path.startsWith(target));
  if (!mount) throw new Error(`nothing is mounted at ${path}`);
  return mount.type === 'bind' ? mount.source + path.slice(mount.target.length) : scratchFolder();
}

describeWith([compose, prometheus, alertmanager, chrony], 'the Compose file', () => {
  test('starts the demo only under its profile, and keeps every service read-only and on loopback', () => {
    expect(Object.keys(services()).sort()).toEqual(['alertmanager', 'grafana', 'prometheus', 'skewwatch']);
    const all = services(['--profile=demo']);
    expect(all.demo.command[0]).toBe('demo');
    for (const service of Object.values(all)) {
      expect(service).toMatchObject({ network_mode: 'host', read_only: true, cap_drop: ['ALL'] });
      const flag = service.command?.find((word) => word.startsWith('--web.listen-address='));
      expect(flag?.split('=')[1] ?? `${service.environment.GF_SERVER_HTTP_ADDR}:`).toMatch(/^127\.0\.0\.1:/);
      for (const { type, source } of service.volumes ?? []) expect(type !== 'bind' || existsSync(source)).toBe(true);
    }
    expect(all.alertmanager.command).toContain('--cluster.listen-address=');
  });

  test("provisions Grafana with the stack's Prometheus and the shipped dashboards", () => {
    const { grafana, prometheus: server } = services();
    const provisioned = (file) => parse(readFileSync(outside(grafana, `/etc/grafana/provisioning/${file}`), 'utf8'));
    const [source] = provisioned('datasources/prometheus.yml').datasources;
    expect(server.command).toContain(`--web.listen-address=${new URL(source.url).host}`);
    const [provider] = provisioned('dashboards/skewwatch.yml').providers;
    expect(outside(grafana, provider.options.path)).toBe(join(root, 'dashboards'));
    expect(existsSync(outside(grafana, grafana.environment.GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH))).toBe(true);
  });

  test('keeps Grafana from updating its bundled plugins, which fails on a read-only root', () => {
    expect(services().grafana.environment.GF_PLUGINS_PREINSTALL_AUTO_UPDATE).toBe('false');
  });

  test("every link in the shipped alerts leads to one of the stack's services", () => {
    const { skewwatch, grafana } = services();
    const flag = (name) => skewwatch.command.find((word) => word.startsWith(`${name}=`)).split('=')[1];
    const daemon = `http://${flag('--web.listen-address')}`;
    expect(flag('--web.external-url')).toBe(daemon);
    const { GF_SERVER_HTTP_ADDR: host, GF_SERVER_HTTP_PORT: port } = grafana.environment;
    const alerts = globSync(join(root, 'alerts/*.rules.yml'))
      .flatMap((file) => parse(readFileSync(file, 'utf8')).groups)
      .flatMap(({ rules }) => rules.filter(({ alert }) => alert));
    expect(alerts.length).toBeGreaterThan(0);
    for (const { alert, annotations } of alerts) {
      expect(annotations.runbook_url).toBe(`${daemon}/runbooks/${alert}.md`);
      const { origin, pathname } = new URL(annotations.dashboard_url);
      expect(origin).toBe(`http://${host}:${port}`);
      expect(existsSync(join(root, `${pathname.replace('/d/', 'dashboards/')}.json`)), pathname).toBe(true);
    }
  });

  test("its commands and configs, run natively, fill Prometheus and keep the demo's alerts from the pager", async () => {
    const ntp = await startChronyd();
    const stack = services(['--profile=demo'], { SKEWWATCH_HOST: 'box', SKEWWATCH_NTP_SERVERS: ntp.ntp });
    const ports = {};
    for (const port of [19123, 19124, 9090, 9093]) ports[port] = await freePort();
    const moved = (text) => text.replace(/(?<=127\.0\.0\.1:)\d+/g, (port) => ports[port]);
    /** Mounted files are read from the checkout, and free ports stand in for the fixed ones. */
    function run(service, program, { env = {}, cwd = root, edit = (text, _local) => text } = {}) {
      const local = (text) => moved(text).replace(/(?<=[= ])\/\S+/g, (path) => outside(service, path));
      const args = service.command.map(local).map((word) => {
        const [, file] = /^--config\.file=(.*)/.exec(word) ?? [];
        return file ? `--config.file=${scratchFile('config.yml', edit(readFileSync(file, 'utf8'), local))}` : word;
      });
      return start(program[0], [...program.slice(1), ...args], { cwd, env: { ...service.environment, ...env } });
    }
    // The machine's own time daemon is not the test's to ask.
    const noDaemon = (text) => `${moved(text)}\nclock: { daemon: none }\n`;
    run(stack.skewwatch, [process.execPath, command], { env: { STATE_DIRECTORY: scratchFolder() }, edit: noDaemon });
    run(stack.demo, [process.execPath, command]);
    const { program, cwd } = relocatedProgram();
    const router = run(stack.alertmanager, [program], { env: alertmanager.env, cwd });
    const agent = await startDaemon({ host: 'other' });
    const own = `"127.0.0.1:${ports[19123]}"`;
    const server = run(stack.prometheus, [prometheus.bin('prometheus')], {
      env: prometheus.env,
      edit: (text, local) => local(text).replace(own, `${own}, "${agent.address}"`),
    });

    const get = async (port, path) => (await fetch(`http://127.0.0.1:${ports[port]}${path}`)).json();
    const query = async (expression) =>
      (await get(9090, `/api/v1/query?query=${encodeURIComponent(expression)}`)).data.result;
    await router.until(() => get(9093, '/api/v2/status'));
    await server.until(async () => (await query(`skewwatch_ntp_offset_seconds{source="${ntp.ntp}"}`)).length);
    expect(await query('count({job="skewwatch",host="box"})')).toHaveLength(1);
    await until(async () => (await query('ALERTS{alertname="MultipleLeaders",alertstate="firing"}')).length, 200_000);
    const evaluated = async () => Number((await query('max(timestamp(ALERTS))'))[0].value[1]);
    const fired = await evaluated();
    await until(async () => (await evaluated()) > fired);
    // The hub has found itself and the other host's agent through Prometheus, and leaves the demo alone.
    const followed = async () =>
      Object.fromEntries(
        (await query('skewwatch_agents{cluster=""}')).map(({ metric, value }) => [metric.state, value[1]]),
      );
    await expect.poll(followed).toEqual({ up: '1', duplicate: '1', down: '0' });
    const runbook = await fetch(`http://127.0.0.1:${ports[19123]}/runbooks/MultipleLeaders.md`);
    expect(await runbook.text()).toContain('Mitigation');
    expect((await get(9090, '/api/v1/alertmanagers')).data.activeAlertmanagers).toHaveLength(1);
    const routed = await get(9093, '/api/v2/alerts');
    expect(routed.filter(({ labels }) => labels.cluster === 'demo' || labels.severity === 'critical')).toEqual([]);
  });
});
