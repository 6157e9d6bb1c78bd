import { beforeAll, describe, expect, test } from 'vitest';
import { queriesOf, runQuery, dashboards as shipped } from '../rig/dashboard-queries.ts';
import { startFleetHistory } from '../rig/fleet-history.ts';
import { prometheus } from '../rig/prometheus.ts';
import { describeWith } from '../rig/suite.ts';
import { fleetPrograms, startWatchedFleet } from '../rig/watched-fleet.ts';

// That one needs no daemon, and is tested beside a real node_exporter.
const { 'node-exporter': _nodeExporter, ...dashboards } = shipped;

const [NO_LANES, FOLLOWER, LEADER, NO_ANSWER, TWO_LEADERS] = [-1, 0, 1, 2, 4];
const near = (value, within = 0.3) => expect.toSatisfy((actual) => Math.abs(actual - value) < within, `near ${value}`);
const between = (low, high) => near((low + high) / 2, (high - low) / 2);

/** Reads panels as their user does: by dashboard and title, with series named by the given labels. */
function viewer(server, view) {
  async function all(dashboard, title, labels = '', refId = 'A') {
    const query = queriesOf(dashboards[dashboard]).find((query) => query.title === title && query.refId === refId);
    const name = (series) => labels.replace(/\w+/g, (label) => series.labels[label] ?? '');
    return Object.fromEntries((await runQuery(server, query, view)).map((series) => [name(series), series.values]));
  }
  const last = async (...where) =>
    Object.fromEntries(Object.entries(await all(...where)).map(([name, values]) => [name, values.at(-1)]));
  async function stats(dashboard) {
    const titles = dashboards[dashboard].panels.filter(({ type }) => type === 'stat').map(({ title }) => title);
    return Object.fromEntries(
      await Promise.all(titles.map(async (title) => [title, (await last(dashboard, title))['']])),
    );
  }
  /** The titles of the queries that give nothing, but for those of a timeline's stand-in lane. */
  async function empty() {
    const titles = new Set();
    for (const query of Object.values(dashboards).flatMap(queriesOf))
      if (!query.expr.startsWith(`vector(${NO_LANES})`) && (await runQuery(server, query, view)).length === 0)
        titles.add(query.title);
    return [...titles].sort();
  }
  /** Grafana shows an error for a timeline with no lane, and a stand-in beside a real lane would deny it. */
  async function expectLanesOrStandIn() {
    for (const [name, { panels }] of Object.entries(dashboards))
      for (const { title } of panels.filter(({ type }) => type === 'state-timeline')) {
        const lanes = await last(name, title);
        expect(await last(name, title, '', 'B'), title).toEqual('' in lanes ? {} : { '': NO_LANES });
      }
  }
  return { all, last, stats, empty, expectLanesOrStandIn, with: (changes) => viewer(server, { ...view, ...changes }) };
}

describeWith(fleetPrograms, 'the dashboards, on a Prometheus that watched an incident', () => {
  let healthy;
  let incident;
  let duringIncident;
  beforeAll(async () => {
    const now = () => Math.floor(Date.now() / 1000);
    const fleet = await startWatchedFleet();
    const from = now() - 2;
    const calmUntil = now();
    healthy = viewer(fleet.prometheus, { from, to: calmUntil, step: 1 });
    const to = await fleet.suffer();
    incident = viewer(fleet.prometheus, { from, to, step: 1 });
    duringIncident = between(calmUntil * 1000, to * 1000);
  });

  test('while all is well nothing is counted, and only the panels for trouble are empty', async () => {
    expect(await healthy.stats('overview')).toEqual({
      'Critical alerts': 0,
      Warnings: 0,
      'Had two leaders': 0,
      'No known leader': 0,
      'Hosts stepped': 0,
      'Largest offset': near(0),
      'Off TTL contract': 0,
      'Daemons down': 0,
    });
    expect(await healthy.empty()).toEqual([
      'Alerts',
      'Clock events of the last hour',
      'Clock steps',
      'Each replica against its contract',
      'Firing alerts',
      'Longest overlap',
      'Proven overlaps',
      'What cannot be seen',
      'What happened',
      'annotation Alerts',
      'annotation Clock steps',
      'annotation Handovers',
      'annotation Overlaps',
    ]);
  });

  test('with no daemon, no query claims that all is well', async () => {
    for (const name of Object.keys(dashboards))
      expect(
        Object.values(await incident.with({ cluster: 'none' }).stats(name)).filter((v) => v !== undefined),
      ).toEqual([]);
  });

  test('a timeline has either lanes or a stand-in that says why not', async () => {
    for (const view of [healthy, incident, incident.with({ cluster: 'none' })]) await view.expectLanesOrStandIn();
  });

  test('after the incident every query has data', async () => {
    expect(await incident.empty()).toEqual([]);
  });

  test('the overview says what is wrong, and where', async () => {
    expect(await incident.stats('overview')).toMatchObject({
      'Critical alerts': between(3.5, 5.5),
      'Had two leaders': 2,
      'No known leader': 0,
      // Two of them are Redis replicas, and a forward step that is read remotely is held back for a while.
      'Hosts stepped': between(1.5, 3.5),
      'Largest offset': near(4),
      'Off TTL contract': 2,
      'Daemons down': 1,
    });
    const critical = { 'MultipleLeaders billing': 2, 'MultipleLeaders scheduler': 2, 'TTLExpiresLate tokens': 2 };
    for (const panel of ['Firing alerts', 'Alerts']) {
      const alerts = Object.entries(await incident.last('overview', panel, 'alertname election store'));
      expect(Object.fromEntries(alerts.map(([name, value]) => [name.trim().replace('  ', ' '), value]))).toMatchObject(
        critical,
      );
    }
    expect(Object.keys(await incident.last('overview', 'What cannot be seen', 'host: probe')).sort()).toEqual([
      'host-c: whole daemon',
      'hub: agent',
      'observer: claim',
    ]);
  });

  test('the clock dashboard has each step once, with its size, and the offset within its band', async () => {
    const own = incident.with({ host: 'host-.|observer|hub' });
    expect(await incident.last('clock', 'Clock steps', 'host')).toMatchObject({ 'redis-behind': near(-4) });
    for (const step of [1, 5]) {
      const zoomed = own.with({ step });
      expect(await zoomed.all('clock', 'Clock steps', 'host')).toEqual({ 'host-a': [near(-2, 0.05)] });
      expect(await zoomed.all('clock', 'Clock steps', 'host', 'B')).toEqual({ 'host-a': [near(0.5, 0.05)] });
    }
    const events = (refId) => own.last('clock', 'Clock events of the last hour', 'host kind slot', refId);
    const [times, sizes] = [await events('B'), await events('C')];
    const rows = Object.keys(sizes).map((row) => [row.replace(/ \d+$/, ''), times[row], sizes[row]]);
    expect(rows.toSorted((a, b) => a[2] - b[2])).toEqual([
      ['host-a step', duringIncident, near(-2)],
      ['host-a step', duringIncident, near(0.5)],
    ]);
    expect(await own.last('clock', 'Clock offset', 'host')).toEqual({
      'host-a': near(1.5),
      'host-b': near(0),
      'host-c': near(0),
      observer: near(0),
    });
    const [offset, most, least] = await Promise.all(
      [...'ABC'].map((refId) => incident.last('clock', 'Worst host, with its error band', 'host', refId)),
    );
    expect(offset).toEqual({ 'host-a': between(least['host-a'], most['host-a']) });
    // The hub has no offset, but was told to read no time source.
    expect(await own.stats('clock')).toMatchObject({ Spread: near(1.5), 'Offset unmeasured': 0, Hosts: 4 });
    expect(await incident.with({ host: 'host-b' }).stats('clock')).toMatchObject({ 'Hosts stepped': 0, Hosts: 1 });
  });

  test('the leaders dashboard names both leaders, and the stale one', async () => {
    expect(await incident.last('leaders', 'Who led', 'election/member')).toEqual({
      'billing/(overlap)': TWO_LEADERS,
      'billing/a': FOLLOWER,
      'billing/b': LEADER,
      'scheduler/(overlap)': TWO_LEADERS,
      'scheduler/x': FOLLOWER,
      'scheduler/y': LEADER,
      'scheduler/z': NO_ANSWER,
      'cache/primary': LEADER,
      'cache/ahead': FOLLOWER,
      'cache/behind': FOLLOWER,
    });
    const [least, most] = await Promise.all(
      [...'BC'].map((id) => incident.last('leaders', 'Proven overlaps', 'election', id)),
    );
    expect(most).toEqual({ billing: between(least.billing, 30), scheduler: between(least.scheduler, 30) });
    const billing = incident.with({ cluster: 'eu', election: 'billing' });
    expect(await billing.last('leaders', 'Proven overlaps', 'election')).toEqual({ billing: duringIncident });
    expect(await billing.last('leaders', 'Proven overlaps', 'election', 'B')).toEqual({ billing: between(0, 30) });
    expect(Object.keys(await billing.last('leaders', 'What happened', 'cluster stale_member: text'))).toEqual([
      expect.stringMatching(/^eu a: .*host-a/),
    ]);
    expect(await billing.last('leaders', "The store's holder", 'holder')).toEqual({ a: 1, b: 1 });
    expect(await billing.last('leaders', 'Terms', 'member')).toEqual({ a: 7, b: 8 });
    expect(await billing.last('leaders', 'Terms', 'election', 'B')).toEqual({ billing: 8 });
  });

  test('an overlap shows when the points are far apart, whichever host is chosen', async () => {
    const now = Math.ceil(Date.now() / 1000);
    const distant = incident.with({ from: now - 86_400, to: now, step: 600, election: 'billing', host: 'host-b' });
    expect(await distant.last('incident', 'Who led', 'member')).toEqual({
      '(overlap)': TWO_LEADERS,
      a: FOLLOWER,
      b: LEADER,
    });
  });

  test("every annotation has each label that its title shows, since Grafana would write the label's name", async () => {
    for (const { name, titleFormat } of dashboards.incident.annotations.list)
      for (const [, label] of titleFormat.matchAll(/\{\{(\w+)\}\}/g))
        expect(Object.keys(await incident.all('incident', `annotation ${name}`, label)), label).not.toContain('');
  });

  test('the TTL dashboard holds each replica against its contract', async () => {
    const column = (refId) => incident.last('ttl', 'Each replica against its contract', 'member', refId);
    expect(await column('A')).toMatchObject({ ahead: 2, behind: 2 });
    expect(await column('B')).toEqual({ primary: near(0, 1), ahead: near(-2, 1), behind: near(4, 2) });
    expect(await column('D')).toEqual({ primary: near(0), ahead: near(-2), behind: near(4) });
    expect(await column('F')).toEqual({ primary: -0.25, ahead: -0.25, behind: -0.25 });
    expect(await column('G')).toEqual({ primary: 1.25, ahead: 1.25, behind: 1.25 });
    expect(await incident.last('ttl', 'Predicted TTL skew', 'member')).toEqual(await column('D'));
    expect(await incident.stats('ttl')).toMatchObject({
      'Earliest by': near(2, 1),
      'Latest by': near(4, 2),
      Replicas: 3,
    });
  });

  test('the review marks the step, the handover and the overlap once each, in their order', async () => {
    const billing = incident.with({ election: 'billing' });
    const steps = await billing.all('incident', 'annotation Clock steps', 'host size');
    expect(Object.keys(steps).map((name) => Number(name.replace('host-a ', '')))).toEqual([near(-2), near(0.5)]);
    const handovers = await billing.all('incident', 'annotation Handovers', 'member');
    expect(handovers).toEqual({ b: [duringIncident] });
    const [stepped] = Object.values(steps);
    expect(stepped).toEqual([duringIncident]);
    expect(stepped[0]).toBeLessThan(handovers.b[0]);
    expect(handovers.b[0]).toBeLessThan((await billing.last('incident', 'annotation Overlaps'))['']);
    expect(await billing.all('incident', 'annotation Alerts', 'alertname')).toMatchObject({ MultipleLeaders: [1] });
  });
});

describeWith([prometheus], 'the dashboards, with 1,000 hosts', () => {
  let fleet;
  beforeAll(async () => {
    fleet = await startFleetHistory(1000, 60);
  });

  describe.each(Object.entries(dashboards))('%s', (_, dashboard) => {
    test('draws no more than a dozen lines or lanes in a panel', async () => {
      for (const { title, targets } of dashboard.panels.filter(({ type }) =>
        /^(timeseries|state-timeline)$/.test(type),
      )) {
        const answers = await Promise.all(targets.map((target) => runQuery(fleet, target, fleet.view)));
        expect.soft(answers.flat().length, title).toBeLessThanOrEqual(12);
      }
    });
  });

  test.each([60, 300])(
    'marks an overlap where it happened, not where it was proven, at a step of %d s',
    async (step) => {
      const query = queriesOf(dashboards.leaders).find(({ title }) => title === 'Who led');
      const lanes = await runQuery(fleet, query, { ...fleet.view, step });
      const { times } = lanes.find(({ labels }) => labels.member === '(overlap)');
      expect(times).toEqual([fleet.overlapEnd - ((fleet.overlapEnd - fleet.view.from) % step)]);
      const marks = await viewer(fleet, { ...fleet.view, step }).all('leaders', 'annotation Overlaps', 'election');
      expect(marks).toEqual({ 'election-332': [fleet.overlapEnd * 1000] });
    },
  );

  test('counts no split brains as zero only where a hub could have proven one', async () => {
    const count = async (changes) =>
      (await viewer(fleet, { ...fleet.view, ...changes }).last('leaders', 'Had two leaders'))[''];
    expect(await count({ election: 'election-1' })).toBe(0);
    expect(await count({ election: 'election-0' })).toBeUndefined();
    expect(await count({})).toBe(1);
  });

  test("a host with no daemon shows its step and offset where its alert's link leads", async () => {
    const view = viewer(fleet, { ...fleet.view, host: 'no-agent' });
    expect(await view.stats('clock')).toMatchObject({ 'Hosts stepped': 1, 'Largest offset': 1.5 });
    expect(await view.all('clock', 'Clock steps', 'host')).toEqual({ 'no-agent': [-1.5] });
    expect(await view.last('clock', 'Clock offset', 'host')).toEqual({ 'no-agent': 1.5 });
    const column = (refId) => view.last('clock', 'Clock events of the last hour', 'host', refId);
    expect(await column('B')).toEqual({ 'no-agent': (fleet.view.from + 1200) * 1000 });
    expect(await column('C')).toEqual({ 'no-agent': -1.5 });
  });

  test('the one faulty election, host and store are on show with no filter set', async () => {
    const view = viewer(fleet, fleet.view);
    expect(Object.keys(await view.last('leaders', 'Who led', 'election/member'))).toEqual(
      ['(overlap)', 'a', 'b', 'c'].map((lane) => `election-332/${lane}`),
    );
    expect(await view.all('incident', 'Clock steps', 'host')).toEqual({ 'host-996': [-2], 'no-agent': [-1.5] });
    expect(await view.last('clock', 'Clock offset', 'host')).toHaveProperty('host-996');
    expect(await view.last('ttl', 'Observed TTL skew', 'store/member')).toMatchObject({
      'store-33/us': near(40),
      'store-33/ap': near(-25),
    });
  });
});
