import { z } from 'zod';
import { text } from '../fields.ts';

const PORT = 'expected a port from 1 to 65535';

export const portField = z.int().min(1, PORT).max(65_535, PORT);

export const pathField = text.regex(/^\/\S*$/, 'expected a path that starts with /');
