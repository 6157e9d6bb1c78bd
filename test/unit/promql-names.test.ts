import { parser } from '@prometheus-io/lezer-promql';
import { describe, expect, test } from 'vitest';
import { areas, ruleGroups } from '../../src/cli/rules/render.ts';
import { catalogue } from '../../src/daemon/catalogue.ts';
import { nodeMetrics } from '../../src/systems/prometheus/node-exporter.ts';
import { dashboards, interpolate, queriesOf } from '../rig/dashboard-queries.ts';

/** Labels that the catalogue does not list, since they depend on the user's config or targets. */
const TARGET_LABELS = [
  'cluster',
  'agent_cluster',
  'instance',
  'job',
  'exported_host',
  '__name__',
  'team',
  'severities',
  'url',
  'fenced_term',
];
const rules = ruleGroups(Object.values(areas)).flatMap((group) => group.rules);

/** The selectors of an expression, the labels that it groups or joins by, and those that it makes. */
function read(expr) {
  const found = { selectors: [], grouped: [], made: [] };
  const text = (node) => expr.slice(node.from, node.to);
  parser.parse(expr).iterate({
    enter({ node, name, type }) {
      if (type.isError) throw new Error(`syntax error at ${node.from} in ${expr}`);
      if (name === 'VectorSelector') {
        const matchers = node.getChild('LabelMatchers')?.getChildren('UnquotedLabelMatcher') ?? [];
        const labels = matchers.map((matcher) => text(matcher.getChild('LabelName')));
        found.selectors.push({ metric: text(node.getChild('Identifier')), labels });
      }
      if (name === 'GroupingLabels') found.grouped.push(...node.getChildren('LabelName').map(text));
      if (name === 'FunctionCallBody' && /^(label_replace|label_join|count_values)/.test(text(node.parent)))
        found.made.push(text(node.getChild('StringLiteral')).slice(1, -1));
    },
  });
  return found;
}

/** The labels that each series can have. ALERTS may have any that went into an alert. */
const known = new Map([
  ...Object.values(catalogue).flatMap((metrics) => metrics.map(({ name, labels }) => [name, new Set(labels)])),
  ...Object.values(nodeMetrics).map((name) => [name, new Set(['nodename'])]),
  ['up', new Set()],
  ['scrape_duration_seconds', new Set()],
  ['ALERTS', new Set(['alertname', 'alertstate'])],
]);
const labelsIn = ({ selectors, made }) => [
  ...made,
  ...selectors.flatMap(({ metric }) => [...(known.get(metric) ?? [])]),
];
for (const { expr, labels } of rules)
  for (const label of [...labelsIn(read(expr)), ...Object.keys(labels)]) known.get('ALERTS').add(label);
const anyLabel = new Set([...TARGET_LABELS, ...[...known.values()].flatMap((labels) => [...labels])]);

/** `shown` are the labels that a legend or an alert's text takes from the result. */
function unknownNames(expr, shown = []) {
  const parsed = read(expr);
  const inResult = [...TARGET_LABELS, ...labelsIn(parsed)];
  return [
    ...parsed.selectors.flatMap(({ metric, labels }) =>
      known.has(metric)
        ? labels.filter((l) => !known.get(metric).has(l) && !TARGET_LABELS.includes(l)).map((l) => `${metric}{${l}}`)
        : [metric],
    ),
    ...parsed.grouped.filter((label) => !anyLabel.has(label) && !parsed.made.includes(label)),
    ...shown.filter((label) => !inResult.includes(label)),
  ];
}

const matches = (text, pattern) => [...text.matchAll(pattern)].map((match) => match[1]);

test('the check finds a wrong metric, matcher, grouping and legend', () => {
  const expr = 'sum by (node) (skewwatch_is_leader{store="x"}) + skewwatch_leader';
  expect(unknownNames(expr, ['source'])).toEqual(['skewwatch_is_leader{store}', 'skewwatch_leader', 'node', 'source']);
  expect(() => read('sum by (')).toThrow('syntax error');
});

test('rules use only metrics and labels that exist', () => {
  for (const { alert, expr, annotations = {} } of rules) {
    // A label behind `with` may be absent.
    const shown = matches(Object.values(annotations).join(), /(?<!with )\$labels\.(\w+)/g);
    expect.soft(unknownNames(expr, shown), alert).toEqual([]);
  }
});

describe.each(Object.entries(dashboards))('dashboard %s', (_, dashboard) => {
  const variables = dashboard.templating.list;
  const queries = queriesOf(dashboard);

  test('uses only metrics and labels that exist', () => {
    const filled = (expr) => interpolate(expr, { from: 0, to: 3600, step: 15 });
    for (const { title, expr, legendFormat = '' } of queries)
      expect.soft(unknownNames(filled(expr), matches(legendFormat, /\{\{(\w+)\}\}/g)), title).toEqual([]);
    for (const { name, query } of variables.filter(({ type }) => type === 'query')) {
      const [selector] = matches(query, /^label_values\((.+), \w+\)$/g);
      expect.soft(unknownNames(filled(selector), [name]), name).toEqual([]);
    }
  });

  test('uses each of its variables, and no other', () => {
    const used = new Set(queries.flatMap(({ expr }) => matches(expr, /\$([a-z]\w*)/g)));
    expect(['datasource', ...used].sort()).toEqual(variables.map(({ name }) => name).sort());
  });

  test('filters the series of an election by nothing that could hide one member', () => {
    const filters = queries
      .flatMap(({ expr }) => [...expr.matchAll(/([\w:]+)\{([^}]*)\}/g)])
      .filter(([, metric]) => known.get(metric)?.has('election') && metric !== 'ALERTS')
      .flatMap(([, , matchers]) => matches(matchers, /\$(\w+)/g));
    expect(filters.filter((name) => name !== 'cluster' && name !== 'election')).toEqual([]);
  });

  test('gives each panel a description, a unit, the data source and a place of its own', () => {
    const cells = dashboard.panels.flatMap(({ gridPos: { x, y, w, h } }) =>
      Array.from({ length: w * h }, (_, i) => (y + Math.floor(i / w)) * 24 + x + (i % w)),
    );
    expect(cells.sort((a, b) => a - b)).toEqual([...cells.keys()]);
    for (const panel of dashboard.panels)
      expect(panel).toMatchObject({
        description: expect.stringMatching(/\.$/),
        datasource: { uid: '$datasource' },
        fieldConfig: { defaults: { unit: expect.any(String) } },
      });
  });
});

test('alerts and tables link to dashboards that exist, and tables set only their variables', () => {
  for (const { alert, annotations } of rules)
    expect(dashboards, alert).toHaveProperty(matches(annotations.dashboard_url, /\/d\/skewwatch-([\w-]+)/g));
  const links = [...JSON.stringify(dashboards).matchAll(/\/d\/skewwatch-(\w+)\?var-(\w+)=/g)];
  expect(new Set(links.map(([, name]) => name))).toEqual(new Set(['clock', 'incident', 'leaders', 'ttl']));
  for (const [, name, variable] of links)
    expect(dashboards[name].templating.list).toContainEqual(expect.objectContaining({ name: variable }));
});
