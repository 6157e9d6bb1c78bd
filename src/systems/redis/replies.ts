import { ProbeError, type Reason } from '../../core/probe.ts';

const BY_REPLY: [reply: RegExp, reason: Reason, message: string][] = [
  [
    /^(NOAUTH|WRONGPASS|ERR (AUTH|invalid password|Client sent AUTH))/,
    'unauthorized',
    'the login was refused; check the user name and the password',
  ],
  [/^DENIED/, 'unauthorized', 'the server is in protected mode; give it a password'],
  [/^(NOPERM|ERR unknown (sub)?command)/, 'denied', '% is denied or disabled; allow it for this user'],
  [/^LOADING/, 'unavailable', 'the server is loading its data; wait for it'],
  [/^MASTERDOWN/, 'unavailable', 'the replica has lost its primary and serves nothing; check the link'],
  [/^(CLUSTERDOWN|TRYAGAIN)/, 'unavailable', 'the cluster is down on this node; check CLUSTER INFO'],
  [/^(MOVED|ASK)/, 'moved', "the key's slot is served by another node; expected during a failover or a resharding"],
  [
    /^(READONLY|NOREPLICAS|OOM|MISCONF|BUSY)/,
    'unavailable',
    'the server refuses % for now; check its role, memory, disk and replicas',
  ],
  [/^ERR No such master/, 'not_found', 'the Sentinel watches no such master; check master_name'],
  [
    /^ERR (DB index|invalid DB|value is not|SELECT)/,
    'not_found',
    'the server has no such database; check the number in the URL',
  ],
];

export const malformed = () =>
  new ProbeError('malformed', 'the reply is not what Redis sends; check the port and the scheme');

export const isDenied = (error: unknown) => error instanceof ProbeError && error.reason === 'denied';

/** An error reply in our own words. The reply can quote the command's arguments, a password among them. */
export function refusal(reply: string, words: readonly string[]): ProbeError {
  const command = words.slice(0, words[0] === 'CLUSTER' || words[0] === 'SENTINEL' ? 2 : 1).join(' ');
  const [, reason = 'status', message = 'the server refused %; check its log'] =
    BY_REPLY.find(([pattern]) => pattern.test(reply)) ?? [];
  return new ProbeError(reason, message.replace('%', command));
}

export function textOf(reply: unknown): string {
  if (typeof reply !== 'string') throw malformed();
  return reply;
}

export type Fields = Record<string, string | undefined>;

/** The `name:value` lines of INFO and CLUSTER INFO. */
export const infoFields = (reply: unknown): Fields =>
  Object.fromEntries([...textOf(reply).matchAll(/^(\w+):(.*)$/gm)].map(([, name, value]) => [name, value]));

/** A list of names and values in turn, as HELLO and SENTINEL send. */
export function pairFields(reply: unknown): Fields {
  if (!Array.isArray(reply)) throw malformed();
  return Object.fromEntries(reply.flatMap((name, index) => (index % 2 ? [] : [[name, String(reply[index + 1])]])));
}

export const numberIn = (field: string | undefined): number | undefined =>
  field && Number.isFinite(Number(field)) ? Number(field) : undefined;

/** Whether INFO or HELLO comes from a primary. */
export function isPrimary({ role, redis_mode, server_mode, mode }: Fields): boolean {
  if ([redis_mode, server_mode, mode].includes('sentinel'))
    throw new ProbeError('malformed', 'this is a Sentinel; list it under "sentinel", not as a member');
  if (role === undefined) throw malformed();
  return role === 'master';
}
