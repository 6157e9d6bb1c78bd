import { readdirSync, readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { alertsOf, areas, ruleGroups, toYaml } from '../../src/cli/rules/render.ts';
import { configSchema } from '../../src/config/schema.ts';

const rules = ruleGroups(Object.values(areas)).flatMap((group) => group.rules);

test.each(rules.map((rule) => [rule.alert, rule]))('%s fits one screen, and runs on any ruler', (_, rule) => {
  expect(rule.expr.length).toBeLessThanOrEqual(500);
  expect(toYaml({ rules: [rule] })).toMatch(/^ +# \S.*\n +- alert:/m);
  // A recorded series has a colon in its name, and ALERTS is the ruler's own writing too.
  expect(rule.expr.replace(/"[^"]*"|\[.*?\]/g, '')).not.toMatch(/:|ALERTS/);
  expect(JSON.stringify([rule.labels, rule.annotations])).not.toMatch(/\{\{[^}]*\bquery\b/);
});

test('every alert of release 0.1 keeps its name', () => {
  const folder = 'test/samples/rules-0.1';
  const released = readdirSync(folder)
    .flatMap((file) => parse(readFileSync(`${folder}/${file}`, 'utf8')).groups)
    .flatMap((group) => group.rules.flatMap((rule) => rule.alert ?? []));
  expect(rules.map((rule) => rule.alert)).toEqual(expect.arrayContaining(released));
});

test('every threshold of release 0.1 can still be set', () => {
  const released = `clock_step clock_step_critical clock_boot_grace clock_event_hold clock_repeated_steps
    clock_slew clock_freeze clock_offset clock_offset_for clock_spread clock_prometheus_offset
    clock_state_for split_brain_hold lasting_split superseded_for no_leader_for
    leader_unreachable_for underwatched_for store_conflict_for flapping_takeovers
    lease_margin_share ttl_violation_hold ttl_predicted_for ttl_blind_after daemon_down_for
    probe_failing_for`;
  const names = Object.values(areas).flatMap((area) => Object.keys(area.thresholds));
  expect(names).toEqual(expect.arrayContaining(released.split(/\s+/)));
});

const election = (keys) => ({
  elections: [{ name: 'e', kind: 'http', members: [{ name: 'a', url: 'http://a/' }], ...keys }],
});
const store = (keys) => ({ ttl: [{ name: 's', kind: 'redis', members: [{ name: 'a', url: 'redis://a' }], ...keys }] });

test('a config can set the severity of each alert that reads it', () => {
  for (const { alert } of alertsOf(Object.values(areas)).filter(({ routed }) => routed)) {
    const config = (alert.startsWith('TTL') ? store : election)({ severity: { [alert]: 'info' } });
    expect(configSchema.safeParse(config).error, alert).toBeUndefined();
  }
});

test.each([
  [{ severity: { NoLeadr: 'warning' } }, /NoLeadr/],
  [{ severity: { NoLeader: 'low' } }, /critical/],
  [{ labels: { severity: 'warning' } }, /set it for each alert/],
  [{ labels: { instance: 'x' } }, /choose another name/],
  [{ labels: { 'a"b': 'x' } }, /expected a label name/],
])('refuses %j', (keys, message) => {
  expect(configSchema.safeParse(election(keys)).error?.message).toMatch(message);
});
