import { parseConfig } from './parse.ts';
import type { Source } from './source.ts';

// The daemon starts this program to parse one config file, and disconnects when it has the answer.
process.on('message', (source: Source) => process.send?.(parseConfig(source)));
