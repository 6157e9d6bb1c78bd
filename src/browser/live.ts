import type { Duration } from '../core/time.ts';
import { moment } from '../findings/words.ts';
import { merge } from '../fleet/merge.ts';
import type { Time } from '../fleet/model.ts';
import { findingsIn, unseenIn } from '../report/findings.ts';
import { button, h, refill } from './dom.ts';
import { Feed } from './feed.ts';
import { presentState } from './present.ts';
import { ReportView } from './report-view.ts';

const REFRESH_MS = 2000;
/** Last month's incident must not stand above the one that somebody was paged for. */
const RECENT: Duration = 3600;

/** The daemon's own page. The merging is done here, so that it costs the daemon nothing. */
export async function showLive(): Promise<void> {
  const [view, feed, host] = [new ReportView(), new Feed(), h('span')];
  const notice = h('p', { class: 'notice', hidden: '' });
  const trouble = h('p', { class: 'notice warning', role: 'alert', hidden: '' });
  const present = h('section', { 'aria-label': 'Now' }, 'Loading…');
  const older = button('Load older events', () => feed.wantOlder(), { hidden: '' });
  const links = [
    h('a', { class: 'push', href: 'metrics' }, 'Metrics'),
    h('a', { href: 'api/v1/events' }, 'Events API'),
  ];
  const summary = h(
    'div',
    { class: 'summary' },
    h('div', {}, h('h2', {}, 'The last hour'), view.findings),
    h('div', {}, h('h2', {}, 'Now'), present),
  );
  view.panel.toolbar.append(older);
  document.body.append(
    h('header', {}, h('h1', {}, 'skewwatch'), host, ...links),
    h('main', {}, notice, trouble, summary, ...view.below),
  );

  async function refresh(): Promise<Time> {
    const { evidence, status, now } = await feed.read();
    const timeline = merge(evidence);
    const cut = now - RECENT;
    const isLong = timeline.from < cut;
    const findings = findingsIn(isLong ? merge(evidence, { from: cut }) : timeline);
    const earlier = isLong
      ? findingsIn(merge(evidence, { to: cut })).filter(({ focus, level }) => focus && level !== 'ok')
      : [];
    view.update({ format: 1, findings, unseen: unseenIn(timeline), timeline }, earlier, isLong ? RECENT : Infinity);
    refill(present, ...presentState(status));
    refill(host, status.host);
    refill(notice, status.notice);
    document.title = `${status.host} · skewwatch`;
    notice.hidden = !status.notice;
    older.hidden = !feed.hasOlder;
    trouble.hidden = true;
    return now;
  }

  for (let answeredAt: Time | undefined; ; await new Promise((resolve) => setTimeout(resolve, REFRESH_MS))) {
    if (document.hidden && answeredAt !== undefined) continue;
    try {
      answeredAt = await refresh();
    } catch (error) {
      const shown = answeredAt === undefined ? '' : ` What is shown dates from ${moment(answeredAt)}.`;
      refill(trouble, `The daemon does not answer (${(error as Error).message}).${shown}`);
      trouble.hidden = false;
    }
  }
}
