import { expect, test } from 'vitest';
import { prometheus } from '../rig/prometheus.ts';
import { evaluateRules, firingAt, neverFired, testRules } from '../rig/promtool.ts';
import { describeWith } from '../rig/suite.ts';
import { scrapedSeries } from '../rig/world.ts';

const FOREVER = Number.POSITIVE_INFINITY;
const ALL = 'MultipleLeaders|NoLeader|Leader.*|.*Leader|Election.*|TermWentBackward|StoreConflict|LeaseMarginLow';
const timing = { until: 1500, interval: 30, grid: 10 };

const run = (input_series, checks, interval = '10s') =>
  testRules('leader', [{ interval, input_series, promql_expr_test: checks }], { interval: '30s' });
const simulate = (world, ...checks) => run(scrapedSeries('e', world, timing).series, checks);
/** Series of one daemon, a sample a minute. */
const given = (series, ...checks) =>
  run(
    Object.entries(series).map(([name, values]) => ({ series: name, values })),
    checks,
    '1m',
  );
const quietFiringResolved = (alert, quiet, firing, resolved) => [
  firingAt(quiet, alert, 0),
  firingAt(firing, alert),
  firingAt(resolved, alert, 0),
];

describeWith([prometheus], 'the election alerts', () => {
  test('a healthy election with a clean handover raises none', () =>
    simulate({ truth: { a: [[0, 300, 1]], b: [[301, FOREVER, 2]], c: [] } }, neverFired('25m', ALL)));

  test('MultipleLeaders fires, and resolves 15 minutes later', () =>
    simulate(
      { truth: { a: [[0, 301]], b: [[300, FOREVER]] } },
      ...quietFiringResolved('MultipleLeaders', '4m', '19m', '22m'),
    ));

  test("MultipleLeaders fires beside a pivot that is left over from before Prometheus's restart", () =>
    run(
      [
        ...scrapedSeries('e', { truth: { a: [[0, 101]], b: [[100, FOREVER]] } }, timing).series,
        { series: 'skewwatch:proof_pivot_timestamp_seconds{election="e",member="c",rank="1"}', values: '_x8 75' },
      ],
      [firingAt('3m', 'MultipleLeaders')],
    ));

  test('NoLeader fires when all say no for 2 minutes', () =>
    simulate(
      { truth: { a: [[0, 300]], b: [[600, FOREVER]] } },
      ...quietFiringResolved('NoLeader', '7m', '8m', '11m'),
      neverFired('25m', 'LeaderUnknown'),
    ));

  test('NoLeader fires when the store names nobody, unless the lock is normally free', () =>
    given(
      {
        'skewwatch_store_up{election="e"}': '1x10',
        'skewwatch_store_holder{election="e",holder="a"}': '1 1 stale _ _ _ 1x4',
        'skewwatch_store_up{election="free"}': '1x10',
        'skewwatch_election_normally_free{election="free"}': '1x10',
      },
      ...quietFiringResolved('NoLeader', '3m', '5m', '7m'),
    ));

  test.each([
    ['the leader is silent', { silent: { a: [[300, 900]] } }],
    ["the leader's daemon is down, with enough members still visible", { partitions: [[300, 900]] }],
  ])('LeaderUnknown fires, and NoLeader does not, when %s', (_, a) =>
    simulate(
      { truth: { a: [[0, FOREVER]], b: [], c: [] }, agents: { a, b: {}, c: {} } },
      ...quietFiringResolved('LeaderUnknown', '6m', '14m', '16m'),
      neverFired('25m', 'NoLeader|LeaderUnreachable'),
    ),
  );

  test.each([
    ['it is silent', { silent: { a: [[290, 1200]] } }],
    ['its daemon is cut off', { partitions: [[290, 1200]] }],
  ])('LeaderUnreachable fires for a former leader while %s', (_, a) =>
    simulate(
      { truth: { a: [[0, 300]], b: [[310, FOREVER]], c: [] }, agents: { a, b: {}, c: {} } },
      ...quietFiringResolved('LeaderUnreachable', '7m', '19m', '21m'),
    ),
  );

  test.each([
    ['leaves service discovery', { restarts: [[300, FOREVER]], removedAt: 300 }],
    ['stops pushing', { restarts: [[300, FOREVER]], otlp: true }],
  ])("NoLeader is quiet when the leader's agent %s", (_, a) =>
    simulate(
      { truth: { a: [[0, FOREVER]], b: [], c: [] }, agents: { a, b: {}, c: {} } },
      firingAt('20m', 'LeaderUnknown'),
      neverFired('25m', 'NoLeader'),
    ),
  );

  test('LeaderUnreachable is quiet for a silent follower', () =>
    simulate(
      { truth: { a: [[0, FOREVER]], b: [], c: [] }, agents: { a: {}, b: {}, c: { silent: { c: [[300, FOREVER]] } } } },
      neverFired('25m', ALL),
    ));

  test('ElectionUnderwatched fires while an agent is missing, and its lone follower is no NoLeader', () =>
    simulate(
      { truth: { a: [], b: [[0, FOREVER]] }, agents: { a: {}, b: { from: 600 } } },
      ...quietFiringResolved('ElectionUnderwatched', '4m', '6m', '12m'),
      neverFired('25m', 'NoLeader'),
    ));

  test('ElectionUnderwatched counts two addresses of one server once', () =>
    simulate(
      {
        truth: { a: [[0, FOREVER]], vip: [[0, FOREVER]] },
        agents: { central: { members: ['a', 'vip'], identity: 'one' } },
      },
      firingAt('6m', 'ElectionUnderwatched'),
      neverFired('25m', 'MultipleLeaders'),
    ));

  test('ElectionUnbracketed fires for pushed series, unless one daemon sees all the members', async () => {
    await given(
      {
        'skewwatch_member_up{election="e",member="a"}': '1x12',
        'skewwatch_election_expected_members{election="e"}': '2x12',
        'skewwatch_uptime_seconds{epoch="x"}': '0+60x12',
        scrape_duration_seconds: '_x8 0.001x4',
      },
      ...quietFiringResolved('ElectionUnbracketed', '4m', '6m', '9m'),
    );
    await simulate(
      { truth: { a: [[0, FOREVER]], b: [] }, agents: { central: { members: ['a', 'b'], otlp: true } } },
      neverFired('25m', ALL),
    );
  });

  test('LeaderFlapping fires for five takeovers, also when all fall inside one partition', () =>
    simulate(
      {
        truth: {
          a: [
            [0, 300],
            [302, 304],
            [306, 308],
          ],
          b: [
            [300, 302],
            [304, 306],
            [308, FOREVER],
          ],
        },
        agents: { a: { partitions: [[200, 600]] }, b: { partitions: [[200, 600]] } },
      },
      ...quietFiringResolved('LeaderFlapping', '9m', '12m', '22m'),
    ));

  test('SupersededLeader fires once an older term has lingered, and nothing pages', () =>
    simulate(
      { truth: { a: [[0, 600, 7]], b: [[300, FOREVER, 8]] }, agents: { a: { fenced: true }, b: { fenced: true } } },
      ...quietFiringResolved('SupersededLeader', '5m30s', '7m', '11m'),
      firingAt('7m', 'SupersededLeader', 1, 'member="a"'),
      neverFired('25m', 'MultipleLeaders'),
    ));

  test.each([
    ['from one agent to another', { a: [[0, 300, 7]], b: [[310, FOREVER, 3]] }],
    [
      'on one member',
      {
        a: [
          [0, 300, 7],
          [310, FOREVER, 3],
        ],
        b: [],
      },
    ],
  ])('TermWentBackward fires when a term falls %s', (_, truth) =>
    simulate({ truth }, ...quietFiringResolved('TermWentBackward', '5m', '7m', '22m')),
  );

  test('StaleLeader fires for 15 minutes after a stale claim', () =>
    given(
      { 'skewwatch_member_stale_age_seconds{election="e",member="a"}': '_x3 5+60x20' },
      ...quietFiringResolved('StaleLeader', '2m', '17m', '19m'),
    ));

  test('StoreConflict fires for two holders, not for two daemons that spell one holder differently', () =>
    given(
      {
        'skewwatch_store_holder{election="e",holder="a",instance="1"}': '1x10',
        'skewwatch_store_holder{election="e",holder="a:5432",instance="2"}': '1x10',
        'skewwatch_store_holder{election="e",holder="b",instance="1"}': '_x3 1x3 stale',
      },
      ...quietFiringResolved('StoreConflict', '2m', '5m', '8m'),
    ));

  const margin = { 'skewwatch_election_lease_margin_seconds{election="e",instance="o"}': '2x12' };
  const creeping = '0.5x2 1.8x3 0.5x5';

  test.each([
    ['no host label', (name) => `host="${name}"`],
    ['a host label', (name, target) => `host="node-${target}",exported_host="${name}"`],
  ])("LeaseMarginLow fires from the hosts' own agents, with %s on the targets", (_, host) =>
    given(
      {
        ...margin,
        ...Object.fromEntries(
          Object.entries({ a: creeping, b: '0x12' }).flatMap(([name, offset]) => [
            [`skewwatch_member_info{election="e",member="${name}",${host(name, 'o')},instance="o"}`, '1x12'],
            [`skewwatch_host_info{${host(name, name)},instance="${name}"}`, '1x12'],
            [`skewwatch_clock_offset_seconds{instance="${name}"}`, offset],
            [`skewwatch_clock_error_bound_seconds{instance="${name}"}`, '0.01x12'],
          ]),
        ),
      },
      ...quietFiringResolved('LeaseMarginLow', '2m', '5m', '8m'),
    ),
  );

  test("LeaseMarginLow fires from the members' own clock readings, but not within their error", () =>
    given(
      {
        ...margin,
        'skewwatch_member_clock_offset_seconds{election="e",member="a",instance="o"}': '1.8x12',
        'skewwatch_member_clock_error_bound_seconds{election="e",member="a",instance="o"}': '0.5x2 0.01x3 0.5x5',
        'skewwatch_member_clock_offset_seconds{election="e",member="b",instance="o"}': '0x12',
        'skewwatch_member_clock_error_bound_seconds{election="e",member="b",instance="o"}': '0.01x12',
      },
      ...quietFiringResolved('LeaseMarginLow', '2m', '5m', '8m'),
    ));
});

describeWith([prometheus], 'the cause on the page', () => {
  const constant = (series, value) => ({ series, values: `${value}x40` });
  const event = (kind, size, at, host = 'e-a') => [
    constant(`skewwatch:clock_event_size_seconds{host="${host}",kind="${kind}",slot="0",instance="clock"}`, size),
    constant(`skewwatch:clock_event_timestamp_seconds{host="${host}",kind="${kind}",slot="0",instance="clock"}`, at),
  ];
  const watched = constant('skewwatch_host_info{host="e-a",instance="clock"}', 1);
  const central = { central: { members: ['a', 'b'] } };

  test.each([
    [
      'a step',
      undefined,
      [watched, ...event('step', -2, 200)],
      'Likely cause: a clock step of -2s on its host e-a during its tenure.',
    ],
    [
      'a suspend, with a central observer',
      central,
      [watched, ...event('suspend', 45, 250)],
      'Likely cause: a suspend of 45s on its host e-a',
    ],
    [
      'a freeze that was noticed late',
      central,
      [watched, ...event('freeze', 30, 330)],
      'Likely cause: a freeze of 30s',
    ],
    [
      'a step before the tenure',
      undefined,
      [watched, ...event('step', -2, 50)],
      'Its host e-a is watched, and no clock step',
    ],
    [
      'a step after the overlap',
      undefined,
      [watched, ...event('step', -2, 330)],
      'Its host e-a is watched, and no clock step',
    ],
    [
      "a step on the successor's host",
      central,
      [watched, ...event('step', -2, 200, 'e-b')],
      'Its host e-a is watched, and no clock step',
    ],
    ...Object.entries({
      agents: { a: { labels: { host: 'node-1' } }, b: { labels: { host: 'node-2' } } },
      'an observer': { central: { members: ['a', 'b'], labels: { host: 'node-9' } } },
    }).map(([who, agents]) => [
      `a host label on the targets of ${who}`,
      agents,
      [watched, ...event('step', -2, 200)].map(({ series, values }) => ({
        series: series.replace('host=', 'host="node-1",exported_host='),
        values,
      })),
      'Likely cause: a clock step of -2s on its host e-a during its tenure.',
    ]),
    [
      'a step that the clock rules have yet to record',
      central,
      [
        watched,
        { series: 'skewwatch_uptime_seconds{epoch="x",instance="clock"}', values: '1000+10x40' },
        constant('skewwatch_clock_event_size_seconds{kind="step",slot="0",instance="clock"}', -2),
        constant('skewwatch_clock_event_uptime_seconds{kind="step",slot="0",instance="clock"}', 1299),
        constant('skewwatch_clock_event_size_seconds{kind="step",slot="1",instance="clock"}', 7),
        constant('skewwatch_clock_event_uptime_seconds{kind="step",slot="1",instance="clock"}', 1050),
      ],
      'Likely cause: a clock step of -2s on its host e-a during its tenure.',
    ],
    [
      'a clock agent that was last scraped before the overlap',
      central,
      [{ ...watched, values: '1x29' }],
      'Its host e-a is watched, but was not scraped since the overlap began',
    ],
    ['no clock agent', central, [], 'Its host e-a is not watched'],
    ['no known host', { central: { members: ['a', 'b'], host: '' } }, [], 'Its host is not known'],
    [
      "a step read from the member's replies",
      central,
      [
        constant('skewwatch_member_clock_last_step_seconds{election="e",member="a"}', -2),
        { series: 'skewwatch_member_clock_last_step_age_seconds{election="e",member="a"}', values: '_x20 0+10x20' },
      ],
      'Likely cause: a clock step of -2s on a during its tenure.',
    ],
    [
      'the stale member out of sight',
      { a: { silent: { a: [[302, FOREVER]] } }, b: {} },
      [],
      'a cannot be seen now, so it may still be going on.',
    ],
  ])('with %s', async (_, agents, extra, words) => {
    const world = {
      truth: { a: [[100, words.includes('cannot be seen') ? FOREVER : 301]], b: [[300, FOREVER]] },
      agents,
    };
    const options = { ...timing, until: 390 };
    const series = [...scrapedSeries('e', world, options).series, ...extra];
    const { alerts } = await evaluateRules('leader', { ...options, series, alerts: [[390, 'MultipleLeaders']] });
    expect(alerts[0].map((page) => page.description)).toEqual([expect.stringContaining(words)]);
  });

  test('treats names as text', async () => {
    const [election, member] = ['e"} or up{a="%s', 'a\\"`{{'];
    const options = { ...timing, until: 390 };
    const { series } = scrapedSeries(election, { truth: { [member]: [[100, 301]], b: [[300, FOREVER]] } }, options);
    const { alerts } = await evaluateRules('leader', { ...options, series, alerts: [[390, 'MultipleLeaders']] });
    expect(alerts[0][0].description).toContain(`The stale one is ${member}. It is over.`);
  });
});
