import type { Report } from '../findings/model.ts';
import { moment } from '../findings/words.ts';
import { h } from './dom.ts';
import { showLive } from './live.ts';
import { ReportView } from './report-view.ts';

function showReport(report: Report): void {
  const view = new ReportView();
  const { from, to } = report.timeline;
  const header = h(
    'header',
    {},
    h('h1', {}, 'Incident report'),
    h('span', { class: 'muted' }, `${moment(from)} to ${moment(to)}`),
  );
  document.title = report.findings[0]?.headline ?? '';
  document.body.append(header, h('main', {}, view.findings, ...view.below));
  view.update(report);
}

const embedded = document.getElementById('report')?.textContent;
if (embedded) showReport(JSON.parse(embedded));
else void showLive();
