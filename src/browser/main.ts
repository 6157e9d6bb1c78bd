import { moment } from '../findings/words.ts';
import type { IncidentReport } from '../report/model.ts';
import { postMortem } from '../report/post-mortem.ts';
import { button, h } from './dom.ts';
import { downloadButton } from './download.ts';
import { LivePage } from './live.ts';
import { ReportView, sectionElement } from './report-view.ts';

function showReport(app: HTMLElement, report: IncidentReport): void {
  const view = new ReportView();
  const { findings, sections } = postMortem(report);
  const { from, to } = report.timeline;
  const header = h(
    'header',
    {},
    h('h1', {}, 'Incident report'),
    h('span', { class: 'muted' }, `${moment(from)} to ${moment(to)}`),
    view.filter,
    downloadButton('Markdown', () => report),
    button('Print', () => print()),
  );
  const events = h('section', { class: 'screen-only', 'aria-label': 'Events in view' }, view.panel.events);
  document.title = report.findings[0]?.headline ?? '';
  // A copy that a browser has saved already holds an earlier drawing.
  app.replaceChildren(
    header,
    h('main', {}, view.findings.element, view.panel.element, ...sections.map(sectionElement), events),
  );
  view.update(findings, report.timeline);
}

/** A saved copy of the daemon's page has no daemon to ask, so it stays as it was drawn. */
function markAsCopy(app: HTMLElement): void {
  app.querySelector('[role=alert]')?.remove();
  app.prepend(
    h('p', { class: 'notice warning', role: 'alert' }, 'This is a saved copy. It does not show the present.'),
  );
}

const app = document.getElementById('app') as HTMLElement;
const embedded = document.getElementById('report')?.textContent;
if (embedded) showReport(app, JSON.parse(embedded));
else if (app.hasChildNodes()) markAsCopy(app);
else void new LivePage(app).run();
