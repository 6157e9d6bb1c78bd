import { moment, printable } from '../findings/words.ts';
import type { IncidentReport, Section } from './model.ts';
import { postMortem } from './post-mortem.ts';

/** Names stay text: no markup, no link, no mention, no new line, and no escape sequence for a terminal. */
const text = (raw: string) =>
  printable(raw)
    .replace(/[\\`*_[\]<>|#&~$@]|:(?=\/\/)|(?<=www)\./gi, '\\$&')
    .replace(/^ +/, '')
    .replace(/^[-+]|(?<=^\d+)[.)](?= )/, '\\$&');

const table = ({ head, rows }: NonNullable<Section['table']>) =>
  [head, head.map(() => '---'), ...rows.map((row) => row.map(text))].map((row) => `| ${row.join(' | ')} |`).join('\n');

const list = (items: string[]) => items.map((item) => `- ${text(item)}`).join('\n');

export function markdown(report: IncidentReport): string {
  const { findings, sections } = postMortem(report);
  const blocks = [
    '# Incident report',
    ...findings.flatMap(({ headline, details, remedy }) => [
      `**${text(headline)}**`,
      list(details.concat(remedy ?? [])),
    ]),
    `This report covers ${moment(report.timeline.from)} to ${moment(report.timeline.to)}.`,
    ...sections.flatMap((section) => [
      `## ${text(section.heading)}`,
      text(section.note ?? ''),
      list(section.items ?? []),
      section.table && table(section.table),
    ]),
  ];
  return `${blocks.filter(Boolean).join('\n\n')}\n`;
}
