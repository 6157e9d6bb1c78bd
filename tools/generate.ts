import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { generatedFiles } from './generated-files.ts';

// With an argument, only the files whose path starts with it.
const [prefix = ''] = process.argv.slice(2);
for (const [path, text] of generatedFiles.filter(([path]) => path.startsWith(prefix))) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, text());
}
