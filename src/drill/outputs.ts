import type { Daemon } from '../daemon/daemon.ts';
import { gravestFirst } from '../findings/finding.ts';
import type { Finding } from '../findings/model.ts';
import { printable } from '../findings/words.ts';
import { Evidence } from '../fleet/evidence.ts';
import { JournalReader } from '../fleet/journal-reader.ts';
import { merge } from '../fleet/merge.ts';
import type { StoredRecord } from '../journal/model.ts';
import { reportOn } from '../report/findings.ts';
import { html } from '../report/html.ts';
import { readerNow } from '../report/sources/daemon-api.ts';
import { conclusionsOf, leaseMargin, verdictOf } from './conclusions.ts';
import type { Results } from './model.ts';

const linesOf = ({ details, remedy }: Finding) => [...details, ...(remedy ? [`Remedy: ${remedy}`] : [])].map(printable);

export const text = (results: Results): string =>
  conclusionsOf(results)
    .map((finding) => [printable(finding.headline), ...linesOf(finding)].join('\n  '))
    .join('\n');

export function json(results: Results): string {
  const findings = conclusionsOf(results);
  const { election, lease, trials } = results;
  const verdict = verdictOf(findings);
  const summary = { format: 1, election, lease, verdict, leaseMargin: leaseMargin(results), findings, trials };
  return `${JSON.stringify(summary, undefined, 2)}\n`;
}

const escapeXml = (raw: string) => printable(raw).replace(/[<>&"]/g, (character) => `&#${character.codePointAt(0)};`);

/** One test case for each conclusion. Two leaders are a failure, and "cannot tell" is an error. */
export function junit(results: Results): string {
  const findings = conclusionsOf(results).filter(({ level }) => level !== 'warning');
  const suite = escapeXml(`skewwatch drill ${results.election}`);
  const cases = findings.map((finding, index) => {
    const { code, level, headline } = finding;
    const fault = results.faults?.[index];
    // A CI system follows a test by its name, so the name holds nothing that a run finds out.
    const name = fault?.kind === code ? `${code} ${fault.size}s` : code;
    const body = [headline, ...linesOf(finding)].map(escapeXml).join('\n');
    const tag = level === 'critical' ? 'failure' : level === 'unknown' ? 'error' : 'system-out';
    const message = level === 'ok' ? '' : ` message="${escapeXml(headline)}"`;
    return `    <testcase classname="${suite}" name="${name}"><${tag}${message}>${body}</${tag}></testcase>`;
  });
  const total = (level: Finding['level']) => findings.filter((finding) => finding.level === level).length;
  return `<?xml version="1.0" encoding="UTF-8"?>
<testsuites>
  <testsuite name="${suite}" tests="${findings.length}" failures="${total('critical')}" errors="${total('unknown')}">
${cases.join('\n')}
  </testsuite>
</testsuites>
`;
}

/** The ordinary report on the daemon's journal, under the drill's conclusions. */
export async function timeline(results: Results, daemon: Daemon): Promise<string> {
  const evidence = new Evidence();
  const reader = new JournalReader(evidence);
  for (let after = 0, more = true; more;) {
    const page = await daemon.journal.read({ after, limit: 1000 });
    for (const entry of page.entries) reader.add(JSON.parse(entry.json) as StoredRecord);
    after = page.entries.at(-1)?.seq ?? after;
    more = page.more;
  }
  reader.finish({ sent: readerNow(), value: daemon.status(), received: readerNow() });
  const report = reportOn(merge(evidence, {}));
  const overlaps = report.findings.filter(({ overlap }) => overlap);
  return html({ ...report, findings: [...conclusionsOf(results).sort(gravestFirst), ...overlaps] });
}
