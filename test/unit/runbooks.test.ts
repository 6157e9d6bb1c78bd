import { readdirSync, readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { areas, ruleGroups } from '../../src/cli/rules/render.ts';

const alerts = [
  ...new Set(ruleGroups(Object.values(areas)).flatMap((group) => group.rules.flatMap((rule) => rule.alert ?? []))),
];
const HEADINGS = ['Meaning', 'Impact', 'Diagnosis', 'Mitigation', 'Harmless causes'];

test('there is a runbook for each alert, and no other', () => {
  expect(readdirSync('docs/runbooks').sort()).toEqual(alerts.map((alert) => `${alert}.md`).sort());
});

test.each(alerts)('the runbook of %s is full, and its diagnosis has a command', (alert) => {
  const [, ...sections] = readFileSync(`docs/runbooks/${alert}.md`, 'utf8').split(/^## /m);
  expect(sections.map((section) => section.split('\n')[0])).toEqual(HEADINGS);
  for (const section of sections) expect(section.length).toBeGreaterThan(40);
  const [firstCommand] = /^ *(sudo )?(skewwatch|curl) .*/m.exec(sections[2]);
  if (firstCommand.includes('skewwatch report')) expect(sections[2]).toMatch(/kubectl .* -- skewwatch report/);
});

test('each kubectl command names the namespace of the install page', () => {
  const [, namespace] = /helm install .* --namespace (\w+)/.exec(readFileSync('docs/install.md', 'utf8'));
  const commands = alerts.flatMap(
    (alert) => readFileSync(`docs/runbooks/${alert}.md`, 'utf8').match(/^ *kubectl .*/gm) ?? [],
  );
  expect(commands.length).toBeGreaterThan(0);
  expect(commands.filter((command) => !command.includes(`kubectl -n ${namespace} `))).toEqual([]);
});
