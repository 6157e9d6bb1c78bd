import { readdir, readFile } from 'node:fs/promises';
import { extname } from 'node:path';
import { Marked } from 'marked';
import { document, escapeHtml } from '../report/html.ts';
import { MANUAL_STYLE } from '../report/style.ts';

const DOCS = new URL('../../docs/', import.meta.url);

/** A placeholder such as `<election>` is text, not a tag. */
const markdown = new Marked({
  renderer: {
    html: ({ text }) => escapeHtml(text),
    heading({ tokens, depth, text }) {
      const id = text.toLowerCase().replace(/[^\w -]/g, '');
      return `<h${depth} id="${id.replaceAll(' ', '-')}">${this.parser.parseInline(tokens)}</h${depth}>\n`;
    },
  },
});

/** A file of the docs folder, by its path there. Markdown becomes a web page. */
export async function manualPage(path: string): Promise<{ type: string; body: string | Buffer } | undefined> {
  const files = await readdir(DOCS, { recursive: true }).catch((): string[] => []);
  if (!files.includes(path)) return undefined;
  const body = await readFile(new URL(path, DOCS));
  if (extname(path) !== '.md') return { type: extname(path) === '.png' ? 'png' : 'text', body };
  const source = body.toString();
  const home = '../'.repeat(path.split('/').length - 1) || './';
  return {
    type: 'html',
    body: document({
      title: `${/^# (.+)/.exec(source)?.[1] ?? path} · skewwatch`,
      style: MANUAL_STYLE,
      policy: "img-src 'self' data:",
      body: `<nav><a href="${home}">skewwatch: what is wrong now</a></nav>\n<main>${await markdown.parse(source)}</main>`,
    }),
  };
}
