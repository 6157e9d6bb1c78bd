import { describe, expect, test } from 'vitest';
import { catalogue } from '../../src/daemon/catalogue.ts';
import { dashboards, queriesOf } from '../rig/dashboard-queries.ts';

// No Grafana server runs in the tests, so these hold what its source asks of the JSON.
describe.each(Object.entries(dashboards))('dashboard %s', (_, dashboard) => {
  test('keeps its links and annotation switches out of the controls menu', () => {
    expect(dashboard.links).toMatchObject([{ type: 'dashboards', tags: dashboard.tags }]);
    for (const control of [...dashboard.links, ...(dashboard.annotations.list ?? [])])
      expect(control).not.toHaveProperty('placement');
  });

  test("opens on Grafana's default data source", () => {
    expect(dashboard.templating.list[0]).toMatchObject({
      name: 'datasource',
      current: { text: 'default', value: 'default' },
    });
  });

  test('says what an empty panel means, but never through the `noValue` of a timeline', () => {
    for (const { type, title, fieldConfig } of dashboard.panels) {
      const { noValue, mappings } = fieldConfig.defaults;
      if (type === 'state-timeline') {
        expect(noValue, title).toBeUndefined();
        expect(mappings[0].options[-1].text, title).toMatch(/^No /);
      } else expect(noValue, title).toBeTruthy();
    }
  });

  test('reads only series that a daemon exports', () => {
    const exported = Object.values(catalogue).flatMap((metrics) => metrics.map(({ name }) => name));
    const read = queriesOf(dashboard).flatMap(({ expr }) => expr.match(/skewwatch[\w:]+/g) ?? []);
    expect(exported).toEqual(expect.arrayContaining([...new Set(read)]));
  });
});

test.each(['overview', 'leaders', 'incident'])("on %s, an overlap's row links to the timeline around it", (name) => {
  const { overrides } = dashboards[name].panels.find(({ title }) => title === 'Proven overlaps').fieldConfig;
  const { properties } = overrides.find(({ matcher }) => matcher.options === 'Proven until');
  const [{ url }] = properties.find(({ id }) => id === 'links').value;
  expect(url).toMatch(/^\/d\/skewwatch-incident\?var-election=.+&time=\$\{__value\.raw\}&time\.window=\d+$/);
});
