import * as fc from 'fast-check';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { daemonMetrics } from '../../src/core/daemon-metrics.ts';
import { Samples } from '../../src/core/metric.ts';
import { PushLog } from '../../src/metrics/otlp/exporter.ts';
import { startOtlp } from '../../src/metrics/otlp/index.ts';
import { risingTime } from '../../src/metrics/otlp/rising-time.ts';
import { readSettings } from '../../src/metrics/otlp/settings.ts';
import { otlpReceiver } from '../rig/otlp-receiver.ts';
import { stopAll } from '../rig/processes.ts';

function manualClock() {
  const clock = {
    epoch: 'e',
    uptime: 0,
    offset: 1.8e9,
    now: () => clock.uptime,
    wall: () => clock.uptime + clock.offset,
  };
  return clock;
}

describe('OTLP settings', () => {
  const endpoint = { OTEL_EXPORTER_OTLP_ENDPOINT: 'http://127.0.0.1:4318' };
  const read = (env) => readSettings(env, (warning) => expect.fail(warning));

  test.each([
    {},
    { OTEL_EXPORTER_OTLP_ENDPOINT: ' ' },
    { OTEL_METRICS_EXPORTER: 'otlp' },
    { OTEL_EXPORTER_OTLP_TRACES_ENDPOINT: 'http://127.0.0.1:4318' },
    { ...endpoint, OTEL_SDK_DISABLED: 'TRUE' },
    { ...endpoint, OTEL_METRICS_EXPORTER: 'none' },
    { ...endpoint, OTEL_METRICS_EXPORTER: 'prometheus' },
  ])('is off with %o', (env) => expect(read(env)).toBeUndefined());

  test("has the specification's defaults", () => {
    expect(read(endpoint)).toEqual({
      protocol: 'http/protobuf',
      compression: 'none',
      intervalMs: 60_000,
      timeoutMs: 30_000,
    });
  });

  test('prefers the variables for metrics, and keeps the timeout within the interval', () => {
    const env = {
      OTEL_EXPORTER_OTLP_ENDPOINT: 'nonsense',
      OTEL_EXPORTER_OTLP_METRICS_ENDPOINT: '127.0.0.1:4317',
      OTEL_EXPORTER_OTLP_PROTOCOL: 'http/json',
      OTEL_EXPORTER_OTLP_METRICS_PROTOCOL: 'grpc',
      OTEL_METRIC_EXPORT_INTERVAL: '5000',
    };
    expect(read(env)).toMatchObject({ protocol: 'grpc', intervalMs: 5000, timeoutMs: 5000 });
  });

  test('reads words in any case, and a timeout of 0 as no limit', () => {
    const env = {
      OTEL_EXPORTER_OTLP_PROTOCOL: 'GRPC',
      OTEL_EXPORTER_OTLP_COMPRESSION: 'Gzip',
      OTEL_METRIC_EXPORT_TIMEOUT: '0',
    };
    expect(read({ ...endpoint, ...env })).toEqual({
      protocol: 'grpc',
      compression: 'gzip',
      intervalMs: 60_000,
      timeoutMs: 60_000,
    });
  });

  test.each([
    ['OTEL_EXPORTER_OTLP_PROTOCOL', 'thrift'],
    ['OTEL_EXPORTER_OTLP_METRICS_COMPRESSION', 'zstd'],
    ['OTEL_METRIC_EXPORT_INTERVAL', '30s'],
    ['OTEL_METRIC_EXPORT_INTERVAL', '0'],
    ['OTEL_METRIC_EXPORT_INTERVAL', '1e12'],
    ['OTEL_METRIC_EXPORT_TIMEOUT', '-1'],
  ])('warns of %s=%s, and uses the default', (name, value) => {
    const warn = vi.fn();
    expect(readSettings({ ...endpoint, [name]: value }, warn)).toEqual(read(endpoint));
    expect(warn).toHaveBeenCalledExactlyOnceWith(expect.stringContaining(`${name} is ignored`));
  });

  test.each([
    ['OTEL_EXPORTER_OTLP_ENDPOINT', 'ftp://collector:4318'],
    ['OTEL_EXPORTER_OTLP_METRICS_ENDPOINT', 'http://user:hunter2@'],
    ['OTEL_EXPORTER_OTLP_CLIENT_KEY', '/no/such/key'],
    ['OTEL_EXPORTER_OTLP_HEADERS', 'a=b,key=hunter2%0A'],
    ['OTEL_EXPORTER_OTLP_METRICS_HEADERS', 'api key=hunter2'],
  ])('refuses %s=%s by name, and does not repeat the value', (name, value) => {
    const attempt = () => read({ ...endpoint, OTEL_EXPORTER_OTLP_PROTOCOL: 'grpc', [name]: value });
    expect(attempt).toThrow(`${name}: `);
    expect(attempt).not.toThrow(value);
  });

  test('wants a scheme for HTTP', () => {
    expect(() => read({ OTEL_EXPORTER_OTLP_ENDPOINT: 'collector:4318' })).toThrow('starts with http://');
  });
});

describe('OTLP timestamps', () => {
  test('rise by a whole millisecond under any steps, and are never behind the wall clock', async () => {
    const moves = fc.array(fc.tuple(fc.nat(60_000), fc.integer({ min: -1e8, max: 1e8 })));
    const property = fc.property(moves, (history) => {
      const clock = manualClock();
      const time = risingTime(clock);
      let last = time();
      for (const [waitMs, stepMs] of history) {
        clock.uptime += waitMs / 1000;
        clock.offset += stepMs / 1000;
        const next = time();
        expect(Math.floor(next * 1000)).toBeGreaterThan(Math.floor(last * 1000));
        expect(next).toBeGreaterThanOrEqual(clock.wall());
        last = next;
      }
    });
    await fc.assert(property, { seed: 1 });
  });

  test('rejoin the wall clock after twice the size of a backward step', () => {
    const clock = manualClock();
    const time = risingTime(clock);
    clock.offset -= 40;
    const leads = [20, 40, 60, 80, 100].map((uptime) => {
      clock.uptime = uptime;
      return time() - clock.wall();
    });
    expect(leads).toEqual([30, 20, 10, 0, 0]);
  });
});

describe('OTLP pushes', () => {
  afterEach(async () => {
    vi.unstubAllEnvs();
    await stopAll();
  });

  test('that fail for an hour, or flap, are logged six times', () => {
    for (const flapping of [false, true]) {
      const log = { warn: vi.fn(), info: vi.fn() };
      const clock = manualClock();
      const pushLog = new PushLog(log, clock);
      for (; clock.uptime < 3600; clock.uptime++)
        pushLog.pushed(flapping && clock.uptime % 2 ? undefined : new Error());
      expect(log.warn).toHaveBeenCalledTimes(6);
      expect(log.info).toHaveBeenCalledTimes(flapping ? 6 : 0);
    }
  });

  test('carry every one of many series, and the last push has the values from before the stop', async () => {
    const receiver = await otlpReceiver();
    vi.stubEnv('OTEL_EXPORTER_OTLP_ENDPOINT', receiver.url);
    vi.stubEnv('OTEL_EXPORTER_OTLP_PROTOCOL', 'http/json');
    let value = 1;
    const collect = () => {
      const samples = new Samples();
      for (let i = 0; i < 2500; i++) samples.add(daemonMetrics.probeAge, { probe: 'claim', target: `t${i}` }, value);
      return samples;
    };
    const log = { info() {}, warn() {} };
    const otlp = await startOtlp({ collect, clock: manualClock(), host: 'h', port: 1, version: '1', log });
    const targetsAt = (wanted) =>
      new Set(
        receiver.pushes.flatMap((push) => push.points.filter((p) => p.value === wanted).map((p) => p.labels.target)),
      );
    await expect.poll(() => targetsAt(1).size).toBe(2500);

    value = 2;
    const stopped = otlp.stop();
    value = 3;
    await stopped;
    await expect.poll(() => targetsAt(2).size).toBe(2500);
  });
});
