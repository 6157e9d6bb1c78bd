import { hash } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import type { IncidentReport } from './model.ts';
import { STYLE } from './style.ts';

const hashOf = (source: string) => `'sha256-${hash('sha256', source, 'base64')}'`;

export const escapeHtml = (text: string) => text.replace(/[&<>"]/g, (char) => `&#${char.charCodeAt(0)};`);

/** A whole page. It may load nothing but its own style, and what `policy` adds. */
export function document({ title, style, policy, body }: Record<'title' | 'style' | 'policy' | 'body', string>) {
  return `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="content-security-policy" content="default-src 'none'; base-uri 'none'; style-src ${hashOf(style)}; ${policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>${escapeHtml(title)}</title>
<link rel="icon" href="data:,">
<style>${style}</style>
<body>
${body}
</html>
`;
}

/** One file that needs nothing else. With no report it is the daemon's page, which asks the API for its data. */
export async function html(report?: IncidentReport): Promise<string> {
  const script = await readFile(new URL('../../dist/browser.js', import.meta.url), 'utf8');
  const data = report && JSON.stringify(report).replaceAll('<', '\\u003c');
  return document({
    title: 'skewwatch',
    style: STYLE,
    policy: `script-src ${hashOf(script)}; img-src data:${report ? '' : "; connect-src 'self'"}`,
    body: `<noscript>The timeline needs JavaScript. skewwatch report --format markdown gives the same as text.</noscript>
<div id="app"></div>
${data ? `<script type="application/json" id="report">${data}</script>\n` : ''}<script>${script}</script>`,
  });
}
