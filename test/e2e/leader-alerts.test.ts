import { describe, test } from 'vitest';
import { firingAt, firingWith, given, neverFired, ruleTools, testRules } from '../rig/promtool.ts';
import { describeWith } from '../rig/suite.ts';

const check = (...tests) => testRules('leader', tests);
const quietFiringResolved = (alert, quiet, firing, resolved) => [
  firingAt(quiet, alert, 0),
  firingAt(firing, alert),
  firingAt(resolved, alert, 0),
];

/**
 * The series of the agent `name` in election e. `story` has a letter for each minute: its member Leads, Follows or is
 * Silent, or the agent is Down, or it is gone (-) from Prometheus's targets.
 */
function agent(name, story, { expected = 2, target = '', routing = '', minutes = 1 } = {}) {
  const ledOrBegan = (i) => Math.max(story.search(/[LFS]/), story.lastIndexOf('L', i));
  const values = (byLetter) => {
    const at = (i) => (typeof byLetter === 'function' ? byLetter(i) : byLetter)[story[i]];
    return [...story].map((_, i) => at(i) ?? (at(i - 1) === undefined ? '_' : 'stale')).join(' ');
  };
  const instance = `instance="${name}"${target}`;
  const member = `{election="e",member="${name}",${instance}}`;
  const election = `{election="e",${instance}${routing}}`;
  const series = {
    [`up{${instance}}`]: { L: 1, F: 1, S: 1, D: 0 },
    [`skewwatch_is_leader${member}`]: { L: 1, F: 0 },
    [`skewwatch_follower${member}`]: { F: 1 },
    [`skewwatch_may_lead${member}`]: { L: 1, S: 1 },
    [`skewwatch_followers_needed${election}`]: (i) =>
      (i - ledOrBegan(i)) * minutes < 23 * 60 ? { F: expected, S: expected } : {},
    [`skewwatch_member_up${member}`]: { L: 1, F: 1, S: 0 },
    [`skewwatch_election_expected_members${election}`]: { L: expected, F: expected, S: expected },
    [`skewwatch_election_judged_members${election}`]: { L: 1, F: 1, S: 0 },
    [`skewwatch_leaderless${election}`]: { F: 0, S: 0 },
  };
  return Object.fromEntries(
    Object.entries(series)
      .map(([key, byLetter]) => [key, values(byLetter)])
      .filter(([, samples]) => /\d/.test(samples)),
  );
}

const agents = (stories, options = {}) =>
  Object.assign({}, ...Object.entries(stories).map(([name, story]) => agent(name, story, options)));

const EXPECTED = { 'skewwatch_election_expected_members{election="e",instance="1"}': '2x40' };
const overlap = (labels) => `skewwatch_overlap_age_seconds{election="e",members="a, b",${labels}}`;
const PAGE = { election: 'e', overlap: 'x', severity: 'critical' };

describeWith(ruleTools, 'MultipleLeaders', () => {
  test('fires for 15 minutes after an overlap, and never again for it', () =>
    check(
      given(
        { [overlap('overlap="x",text="t"')]: '_x3 0 30+60x21 stale _x3 1600+60x5' },
        ...quietFiringResolved('MultipleLeaders', '2m', '18m', '19m'),
        firingWith('3m', 'MultipleLeaders', PAGE),
        { ...neverFired('35m', 'MultipleLeaders'), expr: 'count_over_time(ALERTS{alertname="MultipleLeaders"}[15m])' },
      ),
    ));

  test('pages for an overlap that was hours old when Prometheus came back, once', () =>
    check(
      given(
        { [overlap('overlap="x",text="t"')]: '_x3 10800+60x20' },
        ...quietFiringResolved('MultipleLeaders', '2m', '17m', '19m'),
      ),
    ));

  test("stays one alert with two hubs, through a change of words and through the hubs' restart", () =>
    check(
      given(
        {
          [overlap('overlap="x",text="going on",instance="1"')]: '0 0 stale',
          [overlap('overlap="x",text="over",stale_member="a",instance="1"')]: '_x2 5 65 stale _ 245 305',
          [overlap('overlap="x",text="in other words",instance="2",zone="b"')]: '0 0 4 66 stale _ _ 304',
        },
        ...[0, 2, 3, 5, 7].map((minute) => firingWith(`${minute}m`, 'MultipleLeaders', PAGE)),
      ),
    ));

  test("leaves out an observer's overlap while a hub pages in its place, and no other's", () =>
    check(
      given(
        {
          [overlap('overlap="x",judge="relayed"')]: '0+60x9',
          [overlap('overlap="y",judge="alone"')]: '0+60x9',
          [overlap('overlap="z",instance="hub"')]: '0+60x9',
          'skewwatch_relays{judge="relayed",instance="hub"}': '1x4 stale',
        },
        firingAt('3m', 'MultipleLeaders', 2, 'overlap=~"y|z"'),
        firingAt('3m', 'MultipleLeaders', 2),
        firingAt('7m', 'MultipleLeaders', 1, 'overlap="x",judge=""'),
      ),
    ));

  test("stays one alert through a restart of the hub that paged in the observers' place", () => {
    const paged = (relays) => ({
      [overlap('overlap="x",judge="one"')]: '0+60x12',
      [overlap('overlap="y",judge="two"')]: '0+60x12',
      [overlap('overlap="x",instance="hub"')]: '0 60 stale _ _ 300+60x7',
      'skewwatch_relays{judge="one"}': relays,
      'skewwatch_relays{judge="two"}': relays,
    });
    return check(
      given(
        paged('2 2 stale _ _ 2x7'),
        ...[1, 2, 4, 5, 12].map((minute) => firingWith(`${minute}m`, 'MultipleLeaders', PAGE)),
      ),
      // A hub that withdraws its word does so at once, and one that stays away after five minutes.
      given(paged('2 2 stale _ _ 0x7'), firingAt('5m', 'MultipleLeaders', 2)),
      given(paged('2 2 stale'), firingAt('7m', 'MultipleLeaders', 2)),
    );
  });

  test("takes the agents' cluster over the hub's own, the user's labels, and its words as text", () => {
    const text = 'a \\"b\\" {{ .x }} <i>';
    const labels = `cluster="mgmt",stale_member="a",url="http://hub/#x",severities="MultipleLeaders=warning",team="db",text="${text}"`;
    const page = (cluster, id) => ({
      exp_labels: { cluster, election: 'e', overlap: id, severity: 'warning', team: 'db' },
      exp_annotations: {
        summary: 'Two members of an election provably led at the same time.',
        description: 'a "b" {{ .x }} <i>',
        members: 'a, b',
        stale_member: 'a',
        timeline_url: 'http://hub/#x',
        runbook_url: 'https://wiki.example/MultipleLeaders.md',
        dashboard_url: `https://grafana.example/d/skewwatch-leaders?from=now-1h&to=now&var-cluster=${cluster}&var-election=e`,
      },
    });
    const series = {
      [overlap(`${labels},overlap="x",agent_cluster="eu"`)]: '0x2',
      [overlap(`${labels},overlap="y",agent_cluster="us"`)]: '0x2',
    };
    const pages = { alertname: 'MultipleLeaders', eval_time: '1m', exp_alerts: [page('eu', 'x'), page('us', 'y')] };
    return testRules('leader', [{ ...given(series), alert_rule_test: [pages] }], {
      runbookUrl: 'https://wiki.example',
      grafanaUrl: 'https://grafana.example',
    });
  });

  const leading = (member, server = member, instance = member) =>
    `skewwatch_member_leading_seconds{election="e",member="${member}",server_id="${server}",instance="${instance}"}`;
  const split = { ...EXPECTED, [leading('a')]: '1000+60x5 stale', [leading('b')]: '_x2 10+60x30' };

  test('with no hub, pages for a lasting split', () =>
    check(
      given(
        split,
        ...quietFiringResolved('MultipleLeaders', '3m', '15m', '22m'),
        firingWith('4m', 'MultipleLeaders', { ...PAGE, overlap: 'lasting' }),
      ),
      given(
        { ...split, 'skewwatch_election_claimants{election="e",agent_cluster="other"}': '2x10' },
        firingAt('4m', 'MultipleLeaders'),
      ),
    ));

  test('with no hub, fenced leaders page within one term, and not across two', () => {
    const inTerms = (...terms) => ({
      ...EXPECTED,
      ...Object.fromEntries(
        terms.map((term, i) => [leading(`m${i}`).replace('}', `,fenced_term="${term}"}`), '900+60x4']),
      ),
    });
    return check(
      given(inTerms(7, 7, 8, 8), firingWith('2m', 'MultipleLeaders', { ...PAGE, overlap: 'lasting' })),
      given(inTerms(7, 8), neverFired('4m', 'MultipleLeaders')),
    );
  });

  test('the backstop is silent beside a hub, for flapping, for a last push and for two addresses of a server', () =>
    check(
      ...[
        { ...split, 'skewwatch_election_claimants{election="e",instance="hub"}': '_x2 2x2 stale' },
        { ...EXPECTED, [leading('a')]: '5x8', [leading('b')]: '7x8' },
        { ...EXPECTED, [leading('a')]: '1000 1060', [leading('b')]: '_x2 59+60x6' },
        { ...EXPECTED, [leading('a', 's')]: '900+60x8', [leading('vip', 's')]: '900+60x8' },
        { ...EXPECTED, [leading('a', 'a', '1')]: '900+60x8', [leading('a', 'a', '2')]: '900+60x8' },
      ].map((series) => given(series, neverFired('8m', 'MultipleLeaders'))),
    ));
});

describeWith(ruleTools, 'the other election alerts', () => {
  const HUB = { 'skewwatch_election_judged_members{election="e",instance="hub"}': '3x10' };

  test('a healthy election with a clean handover and a silent follower raises none', () =>
    check(given({ ...agents({ a: 'LLFFFFFF', b: 'FFLLLLLL', c: 'FSSSSSSS' }), ...HUB }, neverFired('7m', '.*'))));

  test('NoLeader fires when all say no for 2 minutes, also after a member was removed', () =>
    check(
      given(
        {
          ...agents({ a: 'LLFFFFF', b: 'FFFFFLL' }),
          'skewwatch_member_up{election="e",member="old",instance="a"}': '1 stale',
        },
        ...quietFiringResolved('NoLeader', '3m', '4m', '5m'),
        neverFired('6m', 'LeaderUnknown'),
      ),
    ));

  test('a clean handover raises none where metrics are pushed, with no `up` and no stale markers', () => {
    const pushed = Object.entries(agents({ a: 'LLFFFFFFF', b: 'FFLLLLLLL', c: 'FFFFFFFFF' }))
      .filter(([series]) => !series.startsWith('up{'))
      .map(([series, values]) => [series, values.replaceAll('stale', '_')]);
    return check(given({ ...Object.fromEntries(pushed), ...HUB }, neverFired('8m', '.*')));
  });

  test('NoLeader fires once on the word of a hub, also after an agent was retired, but not while one is down', () => {
    const lives = (c) => ({
      ...agents({ a: 'LLLFFFFF', b: 'FFFFFFFL', c }, { target: ',cluster="eu"' }),
      'skewwatch_election_vacated_members{election="e",cluster="mgmt",agent_cluster="eu"}': '_x3 2x3 stale',
    });
    const page = (evidence) => [
      ...quietFiringResolved('NoLeader', '4m', '6m', '7m'),
      firingWith('6m', 'NoLeader', { cluster: 'eu', election: 'e', evidence, severity: 'critical' }),
    ];
    return check(
      given(lives('FF------'), ...page('remaining_claims')),
      given(lives('FFFFFFFF'), ...page('claims')),
      given(lives('FFDDDDDD'), neverFired('7m', 'NoLeader')),
    );
  });

  test('a hub that sees a leader, or misses a member, keeps NoLeader quiet in that cluster alone', () => {
    const hubKnows = (member) => ({
      ...agents({ a: 'LFFF', b: 'FFFF' }, { target: ',cluster="eu"' }),
      ...agents({ a: 'LFFF', b: 'FFFF' }, { target: ',cluster="us"' }),
      [`skewwatch_may_lead{election="e",member="${member}",cluster="us",agent_cluster="eu"}`]: '1x3',
    });
    return check(
      given(
        hubKnows('unscraped'),
        firingWith('3m', 'NoLeader', { cluster: 'us', election: 'e', evidence: 'claims', severity: 'critical' }),
        firingWith('3m', 'LeaderUnknown', { cluster: 'eu', election: 'e', severity: 'warning' }),
      ),
      // Prometheus hears the member that the hub misses.
      given(hubKnows('b'), firingAt('3m', 'NoLeader', 2), neverFired('3m', 'LeaderUnknown')),
    );
  });

  describe('a day after an agent went down', () => {
    // Here a letter stands for five minutes, and the agent of a is down from the third on.
    const A_DAY = 288;
    const later = (letters) => `${5 * (A_DAY + letters)}m`;
    const overADay = (series, ...checks) =>
      testRules('leader', [{ ...given(series, ...checks), interval: '5m' }], { interval: '5m' });
    const inJob = { target: ',job="skewwatch"', minutes: 5 };
    const lives = (first, b) => agents({ a: `${first}${'D'.repeat(A_DAY + 10)}`, b, c: following }, inJob);
    const UNKNOWN = { election: 'e', evidence: 'out_of_sight', severity: 'warning' };
    const following = 'F'.repeat(A_DAY + 12);
    const givingWay = `${'L'.repeat(A_DAY + 5)}FFFFFFF`;

    test.for([
      ['led then', 'LL', following],
      ['may have taken over since', 'FF', givingWay],
    ])('a member that %s is still no NoLeader', ([, first, b]) =>
      overADay(lives(first, b), neverFired(later(10), 'NoLeader'), firingWith(later(10), 'LeaderUnknown', UNKNOWN)),
    );

    test.for([
      ['is down in another job', agent('a', `LL${'D'.repeat(A_DAY + 10)}`, { target: ',job="other"' })],
      ['is no longer a target', agent('a', `LL${'-'.repeat(A_DAY + 10)}`, inJob)],
    ])('nor is a leader whose agent %s', ([, leader]) =>
      overADay(
        { ...leader, ...agents({ b: following, c: following }, inJob) },
        neverFired(later(10), 'NoLeader'),
        firingWith('12h', 'LeaderUnknown', { election: 'e', severity: 'warning' }),
        firingWith(later(10), 'LeaderUnknown', UNKNOWN),
      ),
    );

    test('a lead that was given up a day ago goes on paging on the word of a hub, and is unknown without', () => {
      const leaderless = agents({ b: `L${following}`, c: following }, inJob);
      const vacated = { 'skewwatch_election_vacated_members{election="e"}': `_ 2x${A_DAY + 11}` };
      const page = (evidence) => ({ election: 'e', evidence, severity: 'critical' });
      return Promise.all([
        overADay(
          { ...leaderless, ...vacated },
          firingWith('22h', 'NoLeader', page('claims')),
          firingWith(later(10), 'NoLeader', page('last_leader')),
          neverFired(later(10), 'LeaderUnknown'),
        ),
        overADay(leaderless, firingWith(later(10), 'LeaderUnknown', UNKNOWN)),
      ]);
    });

    test('nor is it a day after an outage of Prometheus', () => {
      const withGap = (story) => `${story.slice(0, 4)}----${story.slice(8)}`;
      const stories = { a: withGap(`LL${'D'.repeat(A_DAY + 10)}`), b: withGap(following), c: withGap(following) };
      return overADay(agents(stories, inJob), neverFired(later(10), 'NoLeader'));
    });

    test('NoLeader fires once on the word of a hub that it was no agent of this election', () =>
      overADay(
        { ...lives('FF', givingWay), 'skewwatch_election_vacated_members{election="e"}': `_x${A_DAY + 5} 2x6` },
        firingWith(later(10), 'NoLeader', { election: 'e', evidence: 'last_leader', severity: 'critical' }),
        neverFired(later(10), 'LeaderUnknown'),
      ));

    test('NoLeader fires once with an observer in a job of its own', () => {
      const observer = {
        'skewwatch_followers_needed{election="e",job="observer"}': `_x${A_DAY + 5} 2x6`,
        'skewwatch_election_vacated_members{election="e",job="observer"}': `_x${A_DAY + 5} 2x6`,
      };
      return overADay({ ...lives('FF', givingWay), ...observer }, firingAt(later(10), 'NoLeader', 1));
    });

    test('a target of another job or cluster leaves no doubt', () =>
      overADay(
        {
          ...agents({ b: givingWay, c: following }, inJob),
          'up{job="node"}': `0x${A_DAY + 12}`,
          'up{job="skewwatch",cluster="us"}': `0x${A_DAY + 12}`,
        },
        firingWith(later(10), 'NoLeader', { election: 'e', evidence: 'claims', severity: 'critical' }),
      ));
  });

  test("NoLeader fires on the store's word while a member is silent, unless another daemon sees a leader", () =>
    check(
      given(
        { ...agents({ a: 'SSSSSLL' }), 'skewwatch_leaderless{election="e",instance="o"}': '1 1 2x4' },
        ...quietFiringResolved('NoLeader', '3m', '4m', '5m'),
        neverFired('6m', 'LeaderUnknown'),
      ),
    ));

  test('NoLeader says so when a member takes writes without the lock', () => {
    const series = { ...agents({ b: 'FFFF', c: 'FFFF' }), 'skewwatch_leaderless{election="e",instance="a"}': '3x3' };
    const exp_annotations = {
      summary: 'Nobody leads an election.',
      description:
        'Nobody holds the lead of election e, yet a member takes writes, so nothing keeps a second primary out. Run `skewwatch check`, and read the logs of the members for why none takes the lead.',
      runbook_url: '/NoLeader.md',
      dashboard_url: '/d/skewwatch-leaders?from=now-1h&to=now&var-election=e',
    };
    const exp_alerts = [{ exp_labels: { election: 'e', evidence: 'lock', severity: 'critical' }, exp_annotations }];
    const alert_rule_test = [{ alertname: 'NoLeader', eval_time: '3m', exp_alerts }];
    return testRules('leader', [{ ...given(series), alert_rule_test }], { runbookUrl: '', grafanaUrl: '' });
  });

  test('LeaderUnknown fires, and NoLeader does not, while a member that may lead cannot be seen', () => {
    const followers = { b: 'F'.repeat(11), c: 'F'.repeat(11) };
    return check(
      ...[
        { ...followers, a: 'LSSSSSSSSLL' },
        { ...followers, a: 'LDDDDDDDDLL' },
        { ...followers, a: 'L--------LL' },
        { ...followers, a: 'FDDDDDDDDLL' },
        { b: followers.b, a: '---------LL' },
      ].map((stories) =>
        given(
          agents(stories),
          ...quietFiringResolved('LeaderUnknown', '1m', '8m', '9m'),
          neverFired('10m', 'NoLeader|LeaderUnreachable'),
        ),
      ),
    );
  });

  test('LeaderUnreachable fires for a former leader while it or its agent is silent', () =>
    check(
      ...['LSSSSFF', 'LDDDDFF'].map((a) =>
        given(agents({ a, b: 'FLLLLLL' }), ...quietFiringResolved('LeaderUnreachable', '2m', '4m', '5m')),
      ),
    ));

  test('ElectionUnderwatched fires while too few servers are visible', () => {
    const checks = quietFiringResolved('ElectionUnderwatched', '4m', '6m', '7m');
    const alias = { 'skewwatch_member_alias{election="e",member="vip",instance="vip"}': '1x6 stale' };
    return check(
      given(agents({ a: 'LLLLLLLL', b: '-------F' }), ...checks),
      given(agents({ a: 'SSSSSSSL', b: 'SSSSSSSF' }), ...checks),
      given({ ...agents({ a: 'LLLLLLLL', vip: 'LLLLLLLL' }), ...alias }, ...checks),
    );
  });

  test("ElectionUnbracketed fires until a hub sees all the members of that cluster's election", () =>
    check(
      given(
        {
          ...agents({ a: 'LLLLLLLL', b: 'FFFFFFFF' }, { target: ',cluster="eu"' }),
          'skewwatch_election_judged_members{election="e",cluster="eu",agent_cluster="us"}': '2x7',
          'skewwatch_election_judged_members{election="e",cluster="mgmt",agent_cluster="eu"}': '1x6 2',
        },
        ...quietFiringResolved('ElectionUnbracketed', '4m', '6m', '7m'),
      ),
    ));

  test('LeaderFlapping fires for five takeovers, not for four, nor for a lock that is normally free', () => {
    const tenures = (b) => ({
      ...EXPECTED,
      'skewwatch_tenures_total{election="e",member="a",instance="1"}': '0x10 2x12',
      'skewwatch_tenures_total{election="e",member="a",instance="2"}': '0x10 2x12',
      'skewwatch_tenures_total{election="e",member="b",instance="1"}': `0x10 ${b}x12`,
    });
    return check(
      given(tenures(3), ...quietFiringResolved('LeaderFlapping', '10m', '12m', '22m')),
      given(tenures(2), neverFired('13m', 'LeaderFlapping')),
      given(
        { ...tenures(3), 'skewwatch_election_normally_free{election="e"}': '1x15' },
        neverFired('13m', 'LeaderFlapping'),
      ),
    );
  });

  const ofHub = (name, labels = '') => `skewwatch_${name}{election="e",cluster="mgmt",agent_cluster="eu"${labels}}`;

  test.each([
    ['SupersededLeader', { [ofHub('member_superseded_seconds', ',member="a"')]: '10 20 80+60x5 stale' }],
    ['TermWentBackward', { [ofHub('election_term_regression_age_seconds')]: '_x2 570+60x7' }],
    [
      'LeaseMarginLow',
      {
        [ofHub('election_clock_skew_seconds')]: '1 1 1.8x5 1',
        'skewwatch_election_lease_margin_seconds{election="e",cluster="eu"}': '2x8',
      },
    ],
    [
      'LeaseMarginUnmeasured',
      {
        [ofHub('election_unclocked_members')]: '_ 1x8',
        [ofHub('election_lease_margin_used_ratio', ',instance="another hub"')]: '_x8 0.1',
      },
    ],
    [
      'DetectionFloorHigh',
      { [ofHub('election_detection_floor_seconds')]: '3x8', [ofHub('election_detection_floor_ratio')]: '3 6x6 3' },
    ],
  ])("%s is quiet, fires with the agents' cluster, and resolves", (alert, series) =>
    check(given(series, ...quietFiringResolved(alert, '1m', '7m', '8m'), firingAt('7m', alert, 1, 'cluster="eu"'))),
  );

  test('LeaseMarginLow fires with no hub, but not for clocks that are wrong together', () => {
    const ofAgent = (name, ahead, behind) => ({
      [`skewwatch_election_lease_margin_seconds{election="e",instance="${name}"}`]: '2x6',
      [`skewwatch_election_clock_ahead_seconds{election="e",instance="${name}"}`]: ahead,
      [`skewwatch_election_clock_behind_seconds{election="e",instance="${name}"}`]: behind,
    });
    return check(
      given(
        { ...ofAgent('a', '9.9x6', '-10.1x6'), ...ofAgent('b', '9.9x2 7.9x2 9.9', '-10.1x2 -8.1x2 -10.1') },
        ...quietFiringResolved('LeaseMarginLow', '3m', '5m', '6m'),
      ),
    );
  });

  test('StaleLeader fires for 15 minutes after a stale claim', () =>
    check(
      given(
        { 'skewwatch_member_stale_age_seconds{election="e",member="a"}': '_x3 5+60x20' },
        ...quietFiringResolved('StaleLeader', '2m', '17m', '19m'),
      ),
    ));

  test('StoreConflict fires for two holders, not for two daemons that spell one holder differently', () =>
    check(
      given(
        {
          'skewwatch_store_holder{election="e",holder="a",instance="1"}': '1x10',
          'skewwatch_store_holder{election="e",holder="a:5432",instance="2"}': '1x10',
          'skewwatch_store_holder{election="e",holder="b",instance="1"}': '_x3 1x3 stale',
        },
        ...quietFiringResolved('StoreConflict', '2m', '5m', '8m'),
      ),
    ));

  test('an alert fires once for daemons that disagree on the severity of another', () => {
    const ofBoth = (values) =>
      Object.fromEntries(
        Object.entries(values).flatMap(([name, value]) =>
          ['instance="1"', 'instance="2",severities="StaleLeader=info"'].map((labels) => [
            `skewwatch_${name}{election="e",${labels}}`,
            value,
          ]),
        ),
      );
    const verdicts = ofBoth({
      leaderless: '0x6 0x2 2x2',
      member_superseded_seconds: '60x6',
      member_stale_age_seconds: '60x6',
      election_detection_floor_seconds: '9x6',
      election_detection_floor_ratio: '9x6',
      election_unclocked_members: '1x6',
      election_term_regression_age_seconds: '1x6',
      election_clock_skew_seconds: '2x6',
      election_lease_margin_seconds: '2x6',
    });
    const others =
      'LeaderUnknown StaleLeader SupersededLeader DetectionFloorHigh LeaseMarginUnmeasured TermWentBackward LeaseMarginLow';
    return check(
      given(
        { ...agents({ a: 'FFFFFFF', b: 'FFFSSSS' }), ...verdicts },
        firingAt('2m', 'NoLeader'),
        ...others.split(' ').map((alert) => firingAt('6m', alert)),
        firingAt('12m', 'NoLeader'),
      ),
    );
  });

  test('NoLeader only warns for a lock that was found by itself', () =>
    check(
      given(
        { 'skewwatch_leaderless{election="k8s/ns/lease",severities="NoLeader=warning"}': '2x3' },
        firingWith('3m', 'NoLeader', { election: 'k8s/ns/lease', evidence: 'lock', severity: 'warning' }),
      ),
    ));

  test("an election's labels and severity reach its alerts, and its targets' labels do not", () => {
    const routing = ',severities="LeaderUnreachable=info,NoLeader=warning",team="network"';
    const options = { expected: 3, target: ',pod="p"', routing };
    const labels = { election: 'e', severity: 'warning', team: 'network' };
    return check(
      given(
        agents({ a: 'FFFSSSSSS', b: 'FFFFFFFFF', c: 'FFFFFFFFF' }, options),
        firingWith('2m', 'NoLeader', { ...labels, evidence: 'claims' }),
        firingWith('8m', 'LeaderUnknown', labels),
        firingWith('8m', 'ElectionUnderwatched', labels),
        firingWith('8m', 'ElectionUnbracketed', labels),
      ),
    );
  });
});
