import { stamp } from '../findings/words.ts';
import { markdown } from '../report/markdown.ts';
import type { IncidentReport } from '../report/model.ts';
import { button, h } from './dom.ts';

const OWN_SCRIPT = document.currentScript?.outerHTML;

/** The page's own head and script around the data, as `skewwatch report` writes it. */
function html(report: IncidentReport): string {
  const head = document.head.outerHTML.replace("; connect-src 'self'", '');
  const data = `<script type="application/json" id="report">${JSON.stringify(report).replaceAll('<', '\\u003c')}</script>`;
  return `<!doctype html>\n<html lang="en">${head}<body><div id="app"></div>${data}${OWN_SCRIPT}</body></html>\n`;
}

const FORMATS = {
  HTML: { extension: 'html', type: 'text/html', render: html },
  Markdown: { extension: 'md', type: 'text/markdown', render: markdown },
};

export function downloadButton(format: keyof typeof FORMATS, make: () => IncidentReport | undefined): HTMLElement {
  const { extension, type, render } = FORMATS[format];
  return button(`Download ${format}`, () => {
    const report = make();
    if (!report) return;
    const href = URL.createObjectURL(new Blob([render(report)], { type }));
    const download = `incident-${stamp(report.timeline.from).slice(0, 16).replace(/[ :]/g, '-')}.${extension}`;
    h('a', { href, download }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  });
}
