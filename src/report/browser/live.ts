import type { StoredRecord } from '../../model/journal.js';
import { Evidence } from '../evidence.js';
import { reportOn } from '../findings.js';
import { merge } from '../merge.js';
import { type Ask, askBackward, askEvents, askStatus, readerNow } from '../sources/daemon-api.js';
import { Witness } from '../witness.js';
import { moment } from '../words.js';
import { button, h, refill } from './dom.js';
import { presentState } from './present.js';
import { ReportView } from './report-view.js';

const REFRESH_MS = 2000;
/** Loaded at first, and again for each press of the button. */
const BATCH = 10_000;

const ask: Ask = async (path) => {
  // Relative, for a proxy's sub-path; and fetch refuses an address that carries a password.
  const url = new URL(path, location.origin + location.pathname);
  const response = await fetch(url, { signal: AbortSignal.timeout(10_000) });
  if (!response.ok) throw new Error(`HTTP ${response.status}`);
  return response.json();
};

/** The daemon's own page. The merging is done here, so that it costs the daemon nothing. */
export async function showLive(): Promise<void> {
  const view = new ReportView();
  const host = h('span');
  const notice = h('p', { class: 'notice', hidden: '' });
  const trouble = h('p', { class: 'notice warning', role: 'alert', hidden: '' });
  const present = h('section', { 'aria-label': 'Now' }, 'Loading…');
  const links = [
    h('a', { class: 'push', href: 'metrics' }, 'Metrics'),
    h('a', { href: 'api/v1/events' }, 'Events API'),
  ];
  document.body.append(
    h('header', {}, h('h1', {}, 'skewwatch'), host, ...links),
    h('main', {}, notice, trouble, view.findings, present, ...view.below),
  );

  let records: StoredRecord[] = [];
  let wanted = BATCH;
  let inStep = false;
  let answeredAt: number | undefined;
  const older = button(
    'Load older events',
    () => {
      wanted += BATCH;
    },
    { hidden: '' },
  );
  view.panel.toolbar.append(older);

  async function refresh() {
    const newest = records.at(-1)?.seq;
    const fresh = newest === undefined ? undefined : await askEvents(ask, { after: newest });
    const reload = !fresh || fresh.more || !inStep;
    records = reload ? [] : records.concat(fresh.records);
    let unsaved = fresh?.unsaved;
    if (reload || (!older.hidden && records.length < wanted)) {
      const earlier = await askBackward(ask, (_, total) => records.length + total >= wanted, records[0]?.seq);
      records = earlier.records.concat(records);
      unsaved = earlier.unsaved;
      older.hidden = !earlier.more;
    }
    if (records.length > wanted + BATCH) {
      records = records.slice(-wanted);
      older.hidden = false;
    }
    const status = await askStatus(ask);
    const evidence = new Evidence();
    const witness = new Witness(evidence, older.hidden ? 'the journal' : 'the loaded part of the journal');
    for (const record of records.concat(unsaved ?? [])) witness.add(record);
    witness.finish(status);
    if (unsaved?.length)
      evidence.gaps.push("The journal's disk takes no writes. The newest events are held in memory only.");
    view.update(reportOn(merge(evidence)));
    refill(present, ...presentState(status.value));
    host.textContent = status.value.host;
    document.title = `${status.value.host} · skewwatch`;
    notice.textContent = status.value.notice ?? '';
    notice.hidden = !status.value.notice;
    inStep = true;
  }

  for (;;) {
    try {
      if (!document.hidden || answeredAt === undefined) {
        await refresh();
        answeredAt = readerNow();
        trouble.hidden = true;
      }
    } catch (error) {
      // It may come back with another journal, whose numbers start again.
      inStep = false;
      const shown = answeredAt === undefined ? '' : ` What is shown dates from ${moment(answeredAt)}.`;
      refill(trouble, `The daemon does not answer (${(error as Error).message}).${shown}`);
      trouble.hidden = false;
    }
    await new Promise((resolve) => setTimeout(resolve, REFRESH_MS));
  }
}
