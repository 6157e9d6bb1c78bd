import type { Access } from '../fields.ts';

/** `optional` is TLS if the server offers it. Like `unverified`, it checks no certificate. */
export type TlsMode = 'off' | 'optional' | 'unverified' | 'verify-ca' | 'verify';

/** What the parameters of a database URL ask for. */
export interface UrlSettings {
  mode?: TlsMode;
  files: Pick<NonNullable<Access['tls']>, 'ca_file' | 'cert_file' | 'key_file'>;
  user?: string;
  password?: string;
  database?: string;
  /** Sent to the server at login. Some hosts route by it. */
  options?: string;
  needsChannelBinding?: boolean;
  /** Why the URL can never work. It repeats nothing of the URL, in which a password may have run over. */
  fault?: string;
}

/** libpq, the mysql client, JDBC and Go's drivers differ in case and in separators. */
const plain = (word: string) => word.toLowerCase().replace(/[-_]/g, '');

const MODES: [RegExp, TlsMode][] = [
  [/^(disabled?|false|0)$/, 'off'],
  [/^(allow|prefer|preferred)$/, 'optional'],
  [/^(noverify|skipverify|acceptinvalidcerts)$/, 'unverified'],
  [/^verifyca$/, 'verify-ca'],
  [/^(required?|verifyfull|verifyidentity|strict|true|1|\{"rejectunauthorized":true\})$/, 'verify'],
];

const FILES = new Map<string, keyof UrlSettings['files']>([
  ['sslrootcert', 'ca_file'],
  ['sslca', 'ca_file'],
  ['sslcert', 'cert_file'],
  ['sslkey', 'key_file'],
]);

/** These tune an application's driver or pool. A probe has its own timeout, name and encoding, and asks for the role. */
const IGNORED = new Set(
  `connecttimeout sockettimeout logintimeout timeout readtimeout writetimeout tcpusertimeout tcpkeepalive keepalives
  keepalivesidle keepalivesinterval keepalivescount applicationname fallbackapplicationname clientencoding charset
  collation characterencoding useunicode parsetime loc servertimezone reconnect autoreconnect allowpublickeyretrieval
  targetsessionattrs targetservertype loadbalancehosts sslsni sslcompression sslnegotiation pgbouncer supa pool
  poolmode pooltimeout poolmaxconns connectionlimit statementcachesize preparethreshold uselibpqcompat`.split(/\s+/),
);

/** Returns false for a parameter that can be neither honoured nor safely ignored. */
function apply(settings: UrlSettings, key: string, value: string): boolean {
  const file = FILES.get(key);
  if (file) {
    if (value === 'system') settings.mode ??= 'verify';
    else settings.files[file] = value;
    return true;
  }
  switch (key) {
    case 'sslmode':
    case 'sslaccept':
    case 'ssl':
    case 'usessl':
    case 'requiressl':
    case 'tls': {
      const mode = MODES.find(([words]) => words.test(plain(value)))?.[1];
      // Of two that disagree, as `useSSL=true&requireSSL=false`, the stricter holds.
      settings.mode = MODES.findLast(([, known]) => known === mode || known === settings.mode)?.[1];
      return mode !== undefined;
    }
    case 'channelbinding':
      settings.needsChannelBinding = value === 'require';
      return ['require', 'prefer', 'disable'].includes(value);
    case 'user':
    case 'password':
    case 'options':
      settings[key] = value;
      return true;
    case 'dbname':
      settings.database = value;
      return true;
    case 'gssencmode':
      return value !== 'require';
    case 'schema':
    case 'currentschema':
      return value === 'public';
    default:
      return IGNORED.has(key);
  }
}

export function readUrlSettings(address: string): UrlSettings {
  const url = new URL(address);
  const settings: UrlSettings = { files: {} };
  const faulty = (fault: string) => ({ ...settings, fault });
  if (url.hostname.includes('%')) return faulty('expected a host name or address; a Unix socket cannot be used');
  try {
    for (const part of [url.username, url.password]) decodeURIComponent(part);
    settings.database = decodeURIComponent(url.pathname.slice(1)) || undefined;
  } catch {
    return faulty('expected every % in the URL to start an escape; write a % itself as %25');
  }
  const unknown = [...url.searchParams].findIndex(([key, value]) => !apply(settings, plain(key), value));
  if (unknown >= 0)
    return faulty(
      `parameter ${unknown + 1} of the URL, or its value, is not supported; check its spelling, or remove it`,
    );
  if (!settings.files.cert_file !== !settings.files.key_file)
    return faulty('expected the URL to name a client certificate and its key together');
  if (settings.needsChannelBinding && settings.mode === 'off')
    return faulty('channel_binding=require needs TLS, which the URL turns off');
  return settings;
}

export const urlFault = (url: string): string | undefined => readUrlSettings(url).fault;
