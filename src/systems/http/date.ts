import { ProbeError } from '../../core/probe.ts';
import type { Target } from '../access.ts';
import type { ExpiryClock, MemberState } from '../ttl-kind.ts';
import { HttpClient, type HttpReply } from './client.ts';

/** Whole seconds, from a cache that servers refresh a little late. */
const DATE_GRAIN = 1.1;

/** Unix seconds. Without its zone a date would be read in ours, so only GMT is taken. */
export function parseHttpDate(text: unknown): number | undefined {
  const seconds = typeof text === 'string' && text.endsWith('GMT') ? Date.parse(text) / 1000 : Number.NaN;
  return Number.isNaN(seconds) ? undefined : seconds;
}

/** A cached reply carries the time at which it was first made. */
export const dateOf = ({ headers }: HttpReply) => (headers.age ? undefined : parseHttpDate(headers.date));

/** Whether a server is there, and its clock. OPTIONS with no credentials issues nothing and locks nobody out. */
export function optionsProbe({ url, tls }: Target, state: MemberState) {
  const client = new HttpClient({ url: Object.assign(new URL(url), { username: '', password: '' }).href, tls });
  async function askOptions() {
    const reply = await client.request({ method: 'OPTIONS' });
    if (reply.status < 502 || reply.status > 504) return reply;
    throw new ProbeError('unavailable', `a gateway answered HTTP ${reply.status}; check the server behind it`);
  }
  return {
    state: () => askOptions().then(() => state),
    async clock(): Promise<ExpiryClock> {
      const wall = dateOf(await askOptions());
      if (wall !== undefined) return { wall, grain: DATE_GRAIN };
      throw new ProbeError('no_date', 'the reply has no fresh Date header; only a canary can tell');
    },
    close: () => client.close(),
  };
}
