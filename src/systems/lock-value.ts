import { hash } from 'node:crypto';
import type { Holding } from '../election/model.ts';

const LONGEST_NAME = 253;
/** A UUID, with the thread number that some libraries add, or a long run of hexadecimal or base64. */
const TOKEN = /[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}(?::\d+)?|[\w+/]{16,}={0,2}/gi;

const isRandom = (text: string) => /^[\da-f:-]+$/i.test(text) || (/[a-z]/.test(text) && /[A-Z]/.test(text));

/**
 * Reads a value that a lock's holder chose. Most libraries write a random token there, new for each taking. It is left
 * out of the holder's name: it would make a new series each time, and whoever knows it can release the lock.
 */
export function holderIn(value: string): Pick<Holding, 'holders' | 'stamp' | 'mayBeToken'> {
  const name = (value.length > LONGEST_NAME ? '' : value)
    .replace(TOKEN, (text) => (isRandom(text) ? '' : text))
    .replace(/^[\s:_@/-]+|[\s:_@/-]+$/g, '');
  const isName = /^[^\p{Cc}\uFFFD]+$/u.test(name);
  return { holders: [isName ? name : '(unnamed)'], stamp: hash('sha256', value).slice(0, 16), mayBeToken: true };
}
