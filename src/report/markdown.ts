import type { Report } from '../findings/model.ts';
import { alignmentRow, moment, printable, stamp } from '../findings/words.ts';
import { LOOKBACK } from '../fleet/causes.ts';
import { abridge, eventsIn } from './event-list.ts';

const MAX_EVENTS = 200;

/** Names stay text: no markup, no link, no mention, no new line, and no escape sequence for a terminal. */
const text = (raw: string) =>
  printable(raw)
    .replace(/[\\`*_[\]<>|#&~$@]|:(?=\/\/)|(?<=www)\./gi, '\\$&')
    .replace(/^ +/, '')
    .replace(/^[-+]|(?<=^\d+)[.)](?= )/, '\\$&');

const table = (head: string[], rows: string[][]) =>
  [head, head.map(() => '---'), ...rows.map((row) => row.map(text))].map((row) => `| ${row.join(' | ')} |`).join('\n');

const list = (items: string[]) => items.map((item) => `- ${text(item)}`).join('\n');

export function markdown({ findings, unseen, timeline }: Report): string {
  const { shown, note } = abridge(eventsIn(timeline, { from: timeline.from - LOOKBACK, to: timeline.to }), MAX_EVENTS);
  const blocks = [
    '# Incident report',
    ...findings.flatMap(({ headline, details, remedy }) => [
      `**${text(headline)}**`,
      list(details.concat(remedy ?? [])),
    ]),
    '## What could not be seen',
    list(unseen) || 'No blind spot is on record.',
    '## Events',
    `From ${moment(timeline.from)} to ${moment(timeline.to)}. ${note ?? ''}`.trim(),
    table(
      ['Time (UTC)', 'Where', 'What'],
      shown.map((entry) => [stamp(entry.from), entry.group.name, entry.text()]),
    ),
    '## How the hosts were aligned',
    table(['Host', 'By', 'To within'], timeline.hosts.map(alignmentRow)),
  ];
  return `${blocks.filter(Boolean).join('\n\n')}\n`;
}
