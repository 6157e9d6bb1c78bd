import type { Duration } from '../core/time.ts';
import { gravestFirst } from '../findings/finding.ts';
import { moment } from '../findings/words.ts';
import { LOOKBACK } from '../fleet/causes.ts';
import { merge } from '../fleet/merge.ts';
import type { Time } from '../fleet/model.ts';
import type { StatusReply } from '../journal/model.ts';
import { reportOn, unseenIn } from '../report/findings.ts';
import type { IncidentReport } from '../report/model.ts';
import { alignmentSection } from '../report/post-mortem.ts';
import { askStatus } from '../report/sources/daemon-api.ts';
import { asker, onDaemon } from './api.ts';
import { h, list, refill } from './dom.ts';
import { downloadButton } from './download.ts';
import { RECENT } from './finding-list.ts';
import { History } from './history.ts';
import { type Overview, overviewOf } from './overview.ts';
import { PresentPanel } from './present.ts';
import { ReportView, sectionElement } from './report-view.ts';
import { matching } from './visible.ts';
import { watched } from './watched.ts';

const REFRESH_MS = 2000;
/** A daemon that sends nothing for this long is shown as silent. */
const SILENT_AFTER_MS = 2500;
/** The present does not wait longer for the journal, whose disk may hang. */
const JOURNAL_WAIT_MS = 1000;
/** On a large hub the page rests this many times as long as it worked, so that it can still be scrolled. */
const REST_FACTOR = 5;
/** Times on the page hold still through corrections of the clock that are smaller than this. */
const STEADY: Duration = 0.05;

const sleep = (ms: number) => new Promise<void>((resolve) => setTimeout(resolve, ms));

/** The daemon's own page. The merging is done here, so that it never holds up the daemon's probes. */
export class LivePage {
  readonly #view = new ReportView();
  readonly #history = new History(asker());
  readonly #present = new PresentPanel();
  readonly #host = h('span');
  readonly #alert = h('p', { class: 'notice critical', role: 'alert', hidden: '' });
  readonly #notices = h('div');
  readonly #watched = h('div');
  readonly #unseen = h('div');
  readonly #alignment = h('div');
  readonly #downloads = h('span', { class: 'push chips' });
  readonly #main = h('main', { 'aria-busy': 'true' });
  readonly #app: HTMLElement;
  #overview?: Overview;
  #boot: Time = 0;
  #reading?: Promise<void>;
  /** How the last reading of the journal ended. */
  #journal?: 'read' | Error;
  #wake = () => {};

  constructor(app: HTMLElement) {
    this.#app = app;
    const { address, filter, findings, panel } = this.#view;
    const links = Object.entries({ Metrics: 'metrics', Help: 'report.md' }).map(([label, path]) =>
      h('a', { href: onDaemon(path) }, label),
    );
    const report = () => this.#reportOnView();
    this.#downloads.append(downloadButton('HTML', report), downloadButton('Markdown', report));
    panel.toolbar.append(this.#downloads);
    panel.events.open = true;
    const folded = (heading: string, content: Node) =>
      h('section', { 'aria-label': heading }, h('details', {}, h('summary', {}, h('h2', {}, heading)), content));
    this.#main.append(
      this.#alert,
      this.#notices,
      h('div', { class: 'summary' }, h('div', {}, findings.element, this.#watched), this.#present.element),
      panel.element,
      h('section', { 'aria-label': 'Events in view' }, panel.events),
      folded('What could not be seen', this.#unseen),
      this.#alignment,
    );
    app.append(h('header', {}, h('h1', {}, 'skewwatch'), this.#host, filter, ...links), this.#main);
    address.addEventListener('choose', () => this.#present.filter(address.view.filter));
    for (const type of ['choose', 'move']) address.addEventListener(type, () => this.#lacksOlder() && this.#wake());
    document.addEventListener('visibilitychange', () => {
      if (!document.hidden) this.#wake();
    });
  }

  async run(): Promise<void> {
    for (;;) {
      const { promise: woken, resolve } = Promise.withResolvers<void>();
      this.#wake = resolve;
      const worked = document.hidden && this.#overview ? 0 : await this.#refresh();
      await Promise.race([woken, sleep(Math.max(REFRESH_MS, REST_FACTOR * worked))]);
    }
  }

  /** Returns the milliseconds that the drawing took. */
  async #refresh(): Promise<number> {
    let timer: number | undefined;
    const expectMore = () => {
      clearTimeout(timer);
      timer = setTimeout(() => this.#showSilence('it hangs, or the network does'), SILENT_AFTER_MS);
    };
    expectMore();
    let status: StatusReply;
    let isCurrent = false;
    try {
      // The first drawing is of the status alone, which holds the last day's overlaps.
      if (this.#overview)
        isCurrent = await Promise.race([this.#readJournal(), sleep(JOURNAL_WAIT_MS)]).then(() => !this.#reading);
      ({ value: status } = await askStatus(asker(expectMore)));
    } catch (error) {
      this.#showSilence(error instanceof TypeError ? 'no connection' : (error as Error).message || 'a wrong reply');
      return 0;
    } finally {
      clearTimeout(timer);
    }
    const began = performance.now();
    const isFirst = !this.#overview;
    this.#show(status, isCurrent && this.#journal === 'read');
    if (isFirst || (isCurrent && this.#journal === 'read' && this.#lacksOlder())) this.#wake();
    return performance.now() - began;
  }

  #readJournal(): Promise<void> {
    if (this.#lacksOlder()) this.#history.wantOlder();
    const began = performance.now();
    this.#reading ??= this.#history
      .read()
      .then(
        () => 'read' as const,
        (error: Error) => error,
      )
      .then((outcome) => {
        [this.#journal, this.#reading] = [outcome, undefined];
        if (outcome === 'read' && performance.now() - began > JOURNAL_WAIT_MS) this.#wake();
      });
    return this.#reading;
  }

  /** Whether the last hour, or what is in view with its causes, lies before what has been read. */
  #lacksOlder(): boolean {
    if (!this.#overview) return false;
    const { readFrom, timeline } = this.#overview;
    const { address, panel } = this.#view;
    const wanted = address.view.window === Infinity ? -Infinity : panel.span.from - LOOKBACK;
    return readFrom > Math.min(wanted, timeline.to - RECENT);
  }

  #show(status: StatusReply, isCurrent: boolean): void {
    // The axis is the host's clock as it reads now, less its measured error. The browser's may be wrong.
    const boot = status.wall + (status.clock.offset ?? 0) - status.uptime;
    if (Math.abs(boot - this.#boot) > STEADY) this.#boot = boot;
    const now = this.#boot + status.uptime;
    const overview = overviewOf(status, this.#history, now);
    const { faults, timeline, present, readFrom } = overview;
    this.#overview = overview;

    // No all-clear is given for a time whose journal has not been read.
    const isRead = this.#journal === 'read' && readFrom <= now - RECENT;
    const findings = [...faults, ...(isRead ? overview.allClear() : [])].sort(gravestFirst);
    this.#view.update(findings, timeline, now);
    this.#present.update(status, present, this.#view.address.view.filter);
    const isLoading = !(this.#journal instanceof Error) && (!isRead || this.#lacksOlder());
    const notices = [
      status.notice,
      isLoading && 'Reading the journal. Until that is done, a fault of the past may be missing here.',
      this.#journal instanceof Error &&
        `The journal cannot be read (${this.#journal.message}), so a fault of the past may be missing here.`,
      isCurrent &&
        !isLoading &&
        this.#view.isSelectionMissing &&
        "What this link points to is not in this daemon's journal. It may be too old, or another hub's.",
    ];
    refill(this.#notices, ...notices.map((text) => text && h('p', { class: 'notice' }, text)));
    refill(this.#watched, watched(status, present));
    refill(this.#unseen, list(unseenIn(timeline)) || 'No blind spot is on record.');
    refill(this.#alignment, ...alignmentSection(timeline).map(sectionElement));
    refill(this.#host, status.host);
    const critical = faults.filter(({ level }) => level === 'critical').length;
    document.title = `${critical > 0 ? `(${critical}) ` : ''}${status.host} · skewwatch`;
    for (const download of this.#downloads.querySelectorAll('button')) download.disabled = isLoading;
    this.#main.ariaBusy = String(isLoading);
    this.#alert.hidden = true;
    this.#app.classList.remove('outdated');
  }

  #showSilence(why: string): void {
    const last = this.#overview?.timeline.to;
    const shown = last === undefined ? '' : ` All below dates from ${moment(last)}, and may no longer be true.`;
    refill(this.#alert, `The daemon does not answer (${why}).${shown}`);
    this.#alert.hidden = false;
    this.#app.classList.add('outdated');
    this.#present.markOutdated(last);
  }

  #reportOnView(): IncidentReport | undefined {
    if (!this.#overview) return undefined;
    const { evidence, timeline: whole } = this.#overview;
    const { from, to } = this.#view.panel.span;
    // The view has margins, and nothing is missing from the time before the journal or after the present.
    const timeline = merge(evidence, {
      from: from > whole.from ? from : undefined,
      to: to < whole.to ? to : undefined,
    });
    const groups = matching(timeline.groups, this.#view.address.view.filter);
    const hosts = new Set(groups.flatMap(({ lanes }) => lanes.map(({ host }) => host)));
    return reportOn({ ...timeline, groups, hosts: timeline.hosts.filter(({ host }) => hosts.has(host)) });
  }
}
