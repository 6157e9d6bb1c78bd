import type { Status } from '../daemon/model.ts';
import type { Finding } from '../findings/model.ts';
import { count } from '../findings/words.ts';
import { viewsOf } from '../fleet/present.ts';
import { onDaemon } from './api.ts';
import { type Child, h } from './dom.ts';
import { sentenceOf } from './finding-list.ts';
import { folded } from './overview.ts';

const MAX_NOTES = 5;

const item = (...children: Child[]) => h('li', {}, ...children);
const link = (text: string, path: string) => h('a', { href: onDaemon(path) }, text);

/** For a daemon that sees no election: what it does watch, what it does not, and what to add. Otherwise the verdict's notes. */
export function watched(status: Status, present: readonly Finding[]): HTMLElement | false {
  const daemons = viewsOf(status).map((view) => view.status);
  const notes = folded(present.filter(({ level }) => level === 'ok'))
    .slice(0, MAX_NOTES)
    .map((note) => item(sentenceOf(note)));
  const hasElections = daemons.some(({ elections }) => elections.length > 0);
  const hasStores = daemons.some(({ ttl }) => ttl.length > 0);
  if (hasElections) {
    const summary = h('summary', { class: 'muted' }, `${count(notes.length, 'note')} on what is watched`);
    return notes.length > 0 && h('section', {}, h('details', {}, summary, h('ul', {}, ...notes)));
  }
  const clocks = daemons.length > 1 ? `the clocks of ${count(daemons.length, 'host')}` : `the clock of ${status.host}`;
  return h(
    'section',
    { 'aria-label': 'What is watched' },
    h('h2', {}, `Watched: ${hasStores ? 'the expiry of records, and ' : 'only '}${clocks}`),
    h(
      'ul',
      {},
      item(
        status.agents
          ? 'Split brains are not watched, since no agent that answers has an election. Add '
          : 'Split brains are not watched, since no election is configured. Add ',
        link('elections', 'elections.md'),
        status.agents ? " to the agents' config." : ' to the file of --config.file, or add ',
        !status.agents && link('agents', 'hub.md'),
        !status.agents && ' to make this daemon a hub.',
      ),
      !hasStores &&
        item('The expiry of records and tokens is not watched. Add a store under ', link('ttl', 'ttl.md'), '.'),
      ...notes,
    ),
  );
}
