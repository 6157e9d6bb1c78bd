import { readFileSync } from 'node:fs';
import http from 'node:http';
import http2 from 'node:http2';
import https from 'node:https';
import net from 'node:net';
import { buffer } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { gunzipSync } from 'node:zlib';
import { afterEach, expect, test } from 'vitest';
import { certificateAuthority, openssl } from '../rig/certificates.ts';
import { startDaemon } from '../rig/daemon.ts';
import { fakeClock, libfaketime } from '../rig/faketime.ts';
import { heardBothLead } from '../rig/hub.ts';
import { startMember } from '../rig/members.ts';
import { otlpReceiver } from '../rig/otlp-receiver.ts';
import { freePort, listen, stopAll, until } from '../rig/processes.ts';
import { describeWith } from '../rig/suite.ts';

const CUMULATIVE = 2;

const pushTo = (url, env = {}) => ({
  OTEL_EXPORTER_OTLP_ENDPOINT: url,
  OTEL_EXPORTER_OTLP_PROTOCOL: 'http/json',
  OTEL_METRIC_EXPORT_INTERVAL: '200',
  ...env,
});

describeWith([libfaketime, openssl], 'OTLP', () => {
  afterEach(stopAll);

  test('after a backward step values stay true, timestamps rise, and an ended series is not sent', async () => {
    let reply = '{"leader": true}';
    const member = await listen(http.createServer((_, response) => response.end(reply)));
    const receiver = await otlpReceiver();
    const clock = fakeClock();
    const members = [{ name: 'a', url: `http://127.0.0.1:${member}/` }];
    const daemon = await startDaemon(
      { host: 'db-1', elections: [{ name: 'billing', kind: 'http', members }] },
      { env: { ...clock.env, ...pushTo(receiver.url, { OTEL_RESOURCE_ATTRIBUTES: 'cluster=eu' }) } },
    );
    const latest = (name) => receiver.pushes.at(-1)?.point(name);
    await expect.poll(() => latest('skewwatch_is_leader')?.value).toBe(1);

    clock.set(-40);
    reply = '{"leader": false}';
    await expect.poll(() => latest('skewwatch_clock_last_step_seconds')?.value).toBeCloseTo(-40, 1);
    await expect.poll(() => latest('skewwatch_is_leader')?.value).toBe(0);
    reply = 'garbage';
    await expect.poll(() => latest('skewwatch_member_up')?.value).toBe(0);
    expect(latest('skewwatch_is_leader')).toBeUndefined();

    const runs = receiver.pushes
      .map((push) => push.point('skewwatch_probe_runs_total'))
      .sort((a, b) => a.time - b.time);
    const uptimes = receiver.pushes.map((push) => push.point('skewwatch_uptime_seconds'));
    expect(uptimes.toSorted((a, b) => a.time - b.time)).toEqual(uptimes.toSorted((a, b) => a.value - b.value));
    expect(new Set(runs.map((point) => point.time)).size).toBe(runs.length);
    expect(new Set(runs.map((point) => point.start)).size).toBe(1);
    expect(runs[0].sum).toEqual({ monotonic: true, temporality: CUMULATIVE });

    const names = (series) => [...new Set(series.map(({ name }) => name))].sort();
    await expect
      .poll(async () => {
        const scraped = names((await daemon.metrics()).samples);
        return scraped.join() === names(receiver.pushes.at(-1).points).join();
      })
      .toBe(true);
    const { resource } = receiver.pushes[0];
    expect(resource).toMatchObject({
      'service.name': 'skewwatch',
      'service.instance.id': `db-1:${daemon.port}`,
      cluster: 'eu',
    });
    expect(Object.keys(resource).filter((key) => /^(process|cloud)\./.test(key))).toEqual([]);
  });

  test('pushes protobuf at once by default, with the headers, compression and certificates given', async () => {
    const ca = certificateAuthority();
    const { cert_file, key_file } = ca.issue();
    const [cert, key, trusted] = [cert_file, key_file, ca.ca_file].map((file) => readFileSync(file));
    const receiver = await otlpReceiver((app) =>
      https.createServer({ cert, key, ca: trusted, requestCert: true }, app),
    );
    const env = {
      OTEL_EXPORTER_OTLP_ENDPOINT: receiver.url.replace('http', 'https'),
      OTEL_EXPORTER_OTLP_HEADERS: 'x-api-key=open%20sesame',
      OTEL_EXPORTER_OTLP_COMPRESSION: 'GZIP',
      OTEL_EXPORTER_OTLP_CERTIFICATE: ca.ca_file,
      OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE: cert_file,
      OTEL_EXPORTER_OTLP_CLIENT_KEY: key_file,
      OTEL_METRIC_EXPORT_INTERVAL: '3600000',
      OTEL_SERVICE_NAME: 'clock-watch',
    };
    await startDaemon({}, { env });
    const push = await until(() => receiver.pushes[0]);
    expect(push).toMatchObject({
      url: '/v1/metrics',
      headers: { 'content-type': 'application/x-protobuf', 'x-api-key': 'open sesame' },
    });
    expect(gunzipSync(push.body).toString()).toMatch(/clock-watch.*skewwatch_build_info/s);
  });

  test('pushes over gRPC', async () => {
    const calls = [];
    const server = http2.createServer(async (request, response) => {
      calls.push({ path: request.url, body: String(await buffer(request).catch(() => '')) });
      response.setHeader('content-type', 'application/grpc');
      response.addTrailers({ 'grpc-status': '0' });
      response.end(Buffer.alloc(5));
    });
    server.on('sessionError', () => {});
    const env = pushTo(`http://127.0.0.1:${await listen(server)}`, {
      OTEL_EXPORTER_OTLP_PROTOCOL: 'GRPC',
      OTEL_METRIC_EXPORT_TIMEOUT: '0',
    });
    const daemon = await startDaemon({}, { env });
    await until(() => calls.length > 1);
    expect(calls[0].path).toBe('/opentelemetry.proto.collector.metrics.v1.MetricsService/Export');
    expect(calls[0].body).toContain('skewwatch_build_info');
    expect(daemon.output()).not.toContain('push failed');
  });

  test.each(['http', 'https'])(
    'leaves no socket open to a gRPC receiver at %s:// that never speaks',
    async (scheme) => {
      const accepted = [];
      const port = await listen(
        net.createServer({ allowHalfOpen: true }, (socket) => accepted.push(socket.on('error', () => {}).resume())),
      );
      const env = pushTo(`${scheme}://127.0.0.1:${port}`, {
        OTEL_EXPORTER_OTLP_PROTOCOL: 'grpc',
        OTEL_EXPORTER_OTLP_TIMEOUT: '100',
      });
      const daemon = await startDaemon({}, { env });
      await until(() => accepted.length >= 3);
      // A socket that no process holds any more has the inode 0.
      const held = readFileSync(`/proc/${daemon.child.pid}/net/tcp`, 'utf8')
        .split('\n')
        .map((line) => line.trim().split(/\s+/))
        .filter((fields) => Number.parseInt(fields[2]?.split(':')[1], 16) === port && fields[9] !== '0');
      expect(held.length).toBeLessThanOrEqual(1);
    },
  );

  test('a hub pushes an overlap of one second between its agents, with nothing scraped', async () => {
    const receiver = await otlpReceiver();
    const members = [await startMember('a', true), await startMember('b')];
    const agents = await Promise.all(
      members.map(({ config }) =>
        startDaemon({ host: config.name, elections: [{ name: 'billing', kind: 'http', members: [config] }] }),
      ),
    );
    await startDaemon({ host: 'hub', agents: { urls: agents.map(({ url }) => url) } }, { env: pushTo(receiver.url) });
    const latest = (name) => receiver.pushes.at(-1)?.point(name);
    await expect.poll(() => latest('skewwatch_election_judged_members')?.value).toBe(2);
    expect(latest('skewwatch_overlap_age_seconds')).toBeUndefined();
    // So that the hub has placed both agents' clocks before the overlap starts.
    const asked = members[1].requests;
    await until(() => members[1].requests > asked + 1);

    const began = performance.now();
    members[1].reply = { leader: true };
    // It lasts longer only if a stall has kept the agents from hearing it.
    await Promise.all([sleep(1000), heardBothLead(agents, 0.2)]);
    members[0].reply = { leader: false };
    const length = (performance.now() - began) / 1000;
    await expect.poll(() => latest('skewwatch_overlap_max_seconds')?.value).toBeGreaterThanOrEqual(length - 0.001);
    expect(latest('skewwatch_overlap_seconds').value).toSatisfy((least) => least > 0 && least <= length);
    expect(latest('skewwatch_overlap_age_seconds').labels).toMatchObject({ election: 'billing', members: 'a, b' });
  });

  test('a receiver that refuses is logged once and without secrets, and one that hangs does not stop the exit', async () => {
    const receiver = await otlpReceiver();
    receiver.answer = (response, { headers }) => response.writeHead(401, headers.secret).end(headers.secret);
    const env = pushTo(receiver.url, { OTEL_EXPORTER_OTLP_HEADERS: 'secret=hunter2', OTEL_LOG_LEVEL: 'all' });
    const daemon = await startDaemon({}, { env, args: ['--log.level=debug'] });
    await until(() => receiver.pushes.length > 3);
    receiver.answer = (response) => response.end();
    await daemon.until(() => daemon.output().includes('OTLP pushes work again'));

    let hung = false;
    receiver.answer = () => {
      hung = true;
    };
    await until(() => hung);
    expect(await daemon.stop('SIGTERM')).toBe(0);
    expect(daemon.output().match(/push failed.*/g)).toEqual([expect.stringContaining('code=401')]);
    expect(daemon.output()).not.toContain('hunter2');
  });

  test('points that the receiver drops are logged', async () => {
    const receiver = await otlpReceiver();
    receiver.answer = (response) => response.end('{"partialSuccess": {"rejectedDataPoints": 3}}');
    const daemon = await startDaemon({}, { env: pushTo(receiver.url) });
    await expect.poll(daemon.output).toContain('code=partial_success');
  });

  test('with nothing listening the daemon still serves', async () => {
    const env = pushTo(`http://127.0.0.1:${await freePort()}`, { OTEL_EXPORTER_OTLP_TIMEOUT: '500' });
    const daemon = await startDaemon({}, { env });
    await expect.poll(daemon.output).toContain('code=ECONNREFUSED');
    expect(await daemon.value('skewwatch_build_info')).toBe(1);
  });
});
