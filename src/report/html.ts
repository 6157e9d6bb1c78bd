import { createHash } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import type { Report } from '../findings/model.ts';
import { STYLE } from './style.ts';

const hashOf = (source: string) => `'sha256-${createHash('sha256').update(source).digest('base64')}'`;

/** One file that needs nothing else. With no report it is the daemon's page, which asks the API for its data. */
export async function html(report?: Report): Promise<string> {
  const script = await readFile(new URL('../../dist/browser.js', import.meta.url), 'utf8');
  const policy = `default-src 'none'; script-src ${hashOf(script)}; style-src ${hashOf(STYLE)}; img-src data:; base-uri 'none'${report ? '' : "; connect-src 'self'"}`;
  const data = report && JSON.stringify(report).replaceAll('<', '\\u003c');
  return `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="content-security-policy" content="${policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>skewwatch</title>
<link rel="icon" href="data:,">
<style>${STYLE}</style>
<body>
<noscript>The timeline needs JavaScript. skewwatch report --format markdown gives the same as text.</noscript>
${data ? `<script type="application/json" id="report">${data}</script>\n` : ''}<script>${script}</script>
</html>
`;
}
