import { it } from 'vitest';
import { firingAt, neverFired, ruleTools, testRules } from '../rig/promtool.ts';
import { describeWith } from '../rig/suite.ts';

const MINUTE = 60;
const DAY = 86_400;
const between = (from, to, value) => (t) => (t >= from * MINUTE && t < to * MINUTE ? value : undefined);
const during = (from, to, value, otherwise) => (t) => between(from, to, value)(t) ?? otherwise;

/** Scripts what Prometheus scrapes. A value is a number or a function of the time; undefined is absent. */
function scenario(interval, minutes, script) {
  const input_series = [];
  function host(name, { boot = () => -DAY, scrape = 0.01, down = () => false, labels = '' } = {}) {
    function add(metric, own, value, always = false) {
      const values = Array.from({ length: (minutes * MINUTE) / interval + 1 }, (_, index) => {
        const t = index * interval;
        if (down(t) && !always) return 'stale';
        return (typeof value === 'function' ? value(t) : value) ?? 'stale';
      });
      const all = [`instance="${name}:19123"`, 'cluster="eu"', labels, own].filter(Boolean);
      input_series.push({ series: `${metric}{${all}}`, values: values.join(' ') });
      return target;
    }
    const hostLabel = labels.startsWith('host=') ? 'exported_host' : 'host';
    const target = {
      set: (metric, value, own = '') => add(`skewwatch_${metric}`, own, value),
      /** Exported from `seen` until `until`. */
      event(kind, minute, size, { slot = 0, seen = minute, until = Infinity, led = false } = {}) {
        const own = `${hostLabel}="${name}",kind="${kind}",slot="${slot}"${led ? ',led="true"' : ''}`;
        const at = minute * MINUTE;
        const exported = between(seen, until, true);
        target.set('clock_event_size_seconds', between(seen, until, size), own);
        target.set('clock_event_age_seconds', (t) => exported(t) && t - at, own);
        return target.set('clock_event_uptime_seconds', between(seen, until, at - boot(at)), own);
      },
      remoteStep(on, minute, size, led = false) {
        const direction = size < 0 ? 'backward' : 'forward';
        const own = `${hostLabel}="${on}",direction="${direction}",slot="${minute}"${led ? ',led="true"' : ''}`;
        return target.set('remote_clock_step_seconds', between(minute, Infinity, size), own);
      },
      remoteOffset: (on, offset) =>
        target.set('remote_clock_offset_seconds', offset, `${hostLabel}="${on}",reference="sources"`),
      /** Its clock is `ahead` of Prometheus's, and `offset` behind its references. */
      clock(ahead, offset, bound = 0.01) {
        target.set('clock_time_seconds', (t) => t + (typeof ahead === 'function' ? ahead(t) : ahead));
        return offset === undefined
          ? target
          : target.set('clock_offset_seconds', offset).set('clock_error_bound_seconds', bound);
      },
    };
    add('up', '', (t) => Number(!down(t)), true);
    add('scrape_duration_seconds', '', scrape, true);
    target.set('uptime_seconds', (t) => t - boot(t), 'epoch="e"');
    return target.set('daemon_info', 1, `${hostLabel}="${name}"`);
  }
  const promql_expr_test = script(host);
  return testRules('clock', [{ interval: `${interval}s`, input_series, promql_expr_test }], {
    interval: `${interval}s`,
  });
}

const firesOnly = (time, alert, matchers) => [firingAt(time, alert), firingAt(time, alert, 1, matchers)];

describeWith(ruleTools, 'clock rules', () => {
  for (const interval of [15, 60]) {
    const rules = (name, minutes, script) =>
      it.concurrent(`${name}, scraped every ${interval} s`, () => scenario(interval, minutes, script));

    rules("a pushing host's two epochs after a reboot hide no other host's step", 20, (host) => {
      host('rebooted')
        .set('uptime_seconds', between(4, 9, 30), 'epoch="next"')
        .event('slew', 1, -0.02);
      host('a').event('step', 5, -2);
      return firesOnly('7m', 'ClockStep', 'host="a"');
    });

    rules('a healthy fleet is quiet', 20, (host) => {
      for (const name of ['a', 'b']) {
        host(name, { scrape: during(5, 6, 4, 0.01), boot: (t) => t * 100e-6 - DAY })
          .clock(0.005, 0.001)
          .set('clock_synchronised', 1)
          .set('clock_sources', 0, 'state="no_majority"')
          .set('clock_recent_steps', 2)
          .event('step', 2, -0.099)
          .event('slew', 2, 0.05)
          .remoteStep('db', 2, 0.099)
          .remoteOffset('db', 0.4);
      }
      host('unmeasured', { down: between(3, 15, true), boot: (t) => t * 400e-6 - DAY }).clock(0);
      return [neverFired('20m', '.+')];
    });

    rules('ClockStep warns for 15 minutes, even if the host is cut off, and not again when it is back', 45, (host) => {
      host('a', { down: between(4, 40, true) })
        .event('step', 3, 0.1)
        .event('step', 3.5, 4, { slot: 1, seen: 3 });
      return [
        firingAt('2m', 'ClockStep', 0),
        ...firesOnly('4m', 'ClockStep', 'severity="warning",host="a",cluster="eu",kind="step",slot=""'),
        firingAt('17m', 'ClockStep'),
        firingAt('20m', 'ClockStep', 0),
        firingAt('42m', 'ClockStep', 0),
      ];
    });

    rules('ClockStep tells of a step inside a partition, in a slot that an older one had', 60, (host) => {
      host('a', { down: between(3, 40, true) })
        .set('clock_event_size_seconds', -2, 'host="a",kind="step",slot="0",led="true"')
        .set('clock_event_uptime_seconds', during(0, 10, DAY, DAY + 600), 'host="a",kind="step",slot="0",led="true"');
      return [
        firingAt('30m', 'ClockStep', 0),
        ...firesOnly('41m', 'ClockStep', 'severity="critical"'),
        firingAt('57m', 'ClockStep', 0),
      ];
    });

    rules('ClockStep spares the first 5 minutes after boot', 10, (host) => {
      host('a', { boot: () => 0 })
        .event('step', 1, -100, { led: true })
        .event('step', 7, 0.2, { slot: 1 });
      return [neverFired('6m', 'ClockStep'), ...firesOnly('8m', 'ClockStep', 'severity="warning"')];
    });

    rules('ClockStep tells of a step from long before the first scrape', 20, (host) => {
      host('a', { labels: 'host="rack-4"' }).event('step', -30, -2, { seen: 0 });
      return [...firesOnly('1m', 'ClockStep', 'host="rack-4"'), firingAt('18m', 'ClockStep', 0)];
    });

    rules('ClockStep is critical only for a second backward on a host that led then', 25, (host) => {
      host('leader').event('step', 5, -1, { led: true });
      host('follower').event('step', 5, -2);
      host('small').event('step', 5, -0.9, { led: true });
      host('leaping').event('leap', 5, -1);
      return [
        ...['7m', '19m'].flatMap((time) => [
          firingAt(time, 'ClockStep', 1, 'severity="critical",host="leader"'),
          firingAt(time, 'ClockStep', 3, 'severity="warning",host!="leader"'),
          firingAt(time, 'ClockStep', 4),
        ]),
        firingAt('22m', 'ClockStep', 0),
      ];
    });

    rules('a remote step alerts once for its host, however many daemons see it', 40, (host) => {
      for (const observer of [host('one'), host('two', { labels: 'host="rack-1"' })])
        observer
          .remoteStep('master', 2, -30.01, true)
          .remoteStep('replica', 2, 5)
          .remoteStep('replica', 3, -1)
          .remoteStep('agent', 2, -2, true);
      host('agent', { labels: 'host="rack-2"' }).event('step', 2, -2, { led: true });
      return [
        firingAt('5m', 'ClockStep', 3),
        firingAt('5m', 'ClockStep', 2, 'severity="critical",host=~"master|rack-2"'),
        firingAt('5m', 'ClockStep', 1, 'severity="warning",host="replica",cluster="eu"'),
        firingAt('20m', 'ClockStep', 0),
        firingAt('38m', 'ClockStep', 0),
      ];
    });

    rules('a remote offset alerts once for its host, unless a daemon there measures it', 10, (host) => {
      for (const observer of [host('one'), host('two', { labels: 'host="rack-1"' })])
        observer.remoteOffset('master', between(1, 6, 30)).remoteOffset('agent', -9);
      host('agent', { labels: 'host="rack-2"' }).clock(0, 0);
      return [...firesOnly('4m', 'ClockOffsetHigh', 'host="master"'), firingAt('8m', 'ClockOffsetHigh', 0)];
    });

    rules('ClockOffsetHigh needs the whole bracket beyond half a second, for a minute', 10, (host) => {
      host('behind').clock(0, during(2, 6, 0.6, 0));
      host('ahead').clock(0, during(2, 6, -0.6, 0));
      host('vague').clock(0, 0.9, 0.5);
      host('brief').clock(0, during(2, 2.5, 3, 0));
      return [
        neverFired('2m50s', 'ClockOffsetHigh'),
        firingAt('4m', 'ClockOffsetHigh', 2),
        firingAt('4m', 'ClockOffsetHigh', 2, 'host=~"behind|ahead"'),
        firingAt('7m', 'ClockOffsetHigh', 0),
      ];
    });

    rules('lasting states warn after 5 minutes, and resolve', 12, (host) => {
      host('a')
        .set('clock_synchronised', during(1, 10, 0, 1))
        .set('clock_sources', during(1, 10, 2, 0), 'state="no_majority"')
        .set('ntp_offset_seconds', 9, 'source="ntp3"')
        .set('ntp_source_state', between(1, 10, 1), 'source="ntp3",state="falseticker"');
      return ['ClockNotSynchronised', 'ClockSourcesDisagree', 'ClockFalseticker'].flatMap((alert) => [
        neverFired('5m', alert),
        ...firesOnly('7m', alert, 'host="a"'),
        firingAt('11m', alert, 0),
      ]);
    });

    rules('ClockStepsRepeated counts three, but not those of a boot', 10, (host) => {
      host('a')
        .set('clock_recent_steps', during(2, 8, 3, 2))
        .event('step', 0, 0.002);
      host('booted', { boot: () => -60 })
        .set('clock_recent_steps', 3)
        .event('step', 0, 0.002);
      return [...firesOnly('5m', 'ClockStepsRepeated', 'host="a"'), firingAt('9m', 'ClockStepsRepeated', 0)];
    });

    rules('ClockSlewFast fires for a slew, which is no freeze', 22, (host) => {
      host('a', { boot: (t) => (t >= 3 * MINUTE ? 2 : 0) - DAY }).event('slew', 3, -2);
      return [
        ...firesOnly('4m', 'ClockSlewFast', 'host="a"'),
        firingAt('20m', 'ClockSlewFast', 0),
        neverFired('22m', 'ClockFrozen|ClockStep'),
      ];
    });

    rules('ClockFrozen reads a freeze from the scrapes alone', 40, (host) => {
      const lost = (t) => (t >= 13 * MINUTE ? 600 : 0) + (t >= 20 * MINUTE ? 2 : 0);
      host('a', { boot: (t) => lost(t) - DAY, down: between(3, 13, true) });
      host('b');
      host('c').event('suspend', -20, 0.2, { seen: 0 });
      return [
        neverFired('13m', 'ClockFrozen'),
        ...firesOnly('16m', 'ClockFrozen', 'instance="a:19123",kind="freeze"'),
        firingAt('30m', 'ClockFrozen'),
        firingAt('39m', 'ClockFrozen', 0),
      ];
    });

    rules('ClockFrozen sees a freeze that a scrape sat through, and a suspend', 10, (host) => {
      const scrape = (t) => (t === 3 * MINUTE ? 5 : 0.01);
      host('a', { boot: (t) => (t > 3 * MINUTE ? 5 : 0) - DAY, scrape });
      host('b').event('suspend', 3, 40);
      return [firingAt('7m', 'ClockFrozen', 2)];
    });

    rules("a jump of Prometheus's clock is PrometheusClockWrong, and no freeze", 16, (host) => {
      for (const [name, seenAt] of Object.entries({ a: 3, b: 4, c: 4 })) {
        const jump = during(seenAt, 12, 30, 0);
        host(name, { boot: (t) => jump(t) - DAY }).clock((t) => -jump(t), 0);
      }
      return [
        ...firesOnly('10m', 'PrometheusClockWrong', 'cluster="eu"'),
        firingAt('13m', 'PrometheusClockWrong', 0),
        neverFired('16m', 'ClockFrozen|ClockSpreadHigh|ClockOffsetHigh'),
      ];
    });

    rules('ClockSpreadHigh compares hosts, with or without references', 12, (host) => {
      host('a').clock(during(1, 10, 0.3, 0));
      host('b').clock(-0.3, 0.3);
      return [
        ...firesOnly('7m', 'ClockSpreadHigh', 'cluster="eu"'),
        firingAt('11m', 'ClockSpreadHigh', 0),
        neverFired('12m', 'PrometheusClockWrong|ClockOffsetHigh'),
      ];
    });
  }
});
