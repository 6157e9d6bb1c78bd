import { ProbeError } from '../../core/probe.ts';
import { hostOf, isLoopback, readLogin, readTls, type Target, type TlsOptions } from '../access.ts';
import { readUrlSettings, type TlsMode, type UrlSettings } from './url-settings.ts';

export interface Login {
  host: string;
  port: number;
  loopback: boolean;
  database?: string;
  user: string;
  password?: string;
  /** `servername` is the name or address that the certificate must carry. */
  tls?: TlsOptions & { servername: string };
  tlsMode: TlsMode;
  options?: string;
  needsChannelBinding?: boolean;
}

/** The `tls` key always means verified TLS, unless it says otherwise itself. */
function tlsModeOf({ tls }: Target, { mode, files, needsChannelBinding }: UrlSettings): TlsMode {
  // With public CAs, a certificate for any name at all would pass.
  if (mode === 'verify-ca') return (tls?.ca_file ?? files.ca_file) ? mode : 'verify';
  if (tls) return 'verify';
  if (mode === 'off' || mode === 'unverified') return mode;
  if (files.ca_file) return 'verify';
  if (mode === 'optional' && needsChannelBinding) return 'unverified';
  return mode ?? (needsChannelBinding || files.cert_file ? 'verify' : 'off');
}

/** Reads the password and the certificates afresh. The config's keys win over what the URL says. */
export function loginOf(target: Target, defaultPort: number): Login {
  const settings = readUrlSettings(target.url);
  if (settings.fault) throw new ProbeError('config', settings.fault);
  const tlsMode = tlsModeOf(target, settings);
  const unverified = tlsMode === 'optional' || tlsMode === 'unverified';
  const tls = { ...settings.files, insecure_skip_verify: unverified, ...target.tls };
  const host = hostOf(target.url);
  const { username = settings.user ?? 'skewwatch', password = settings.password } = readLogin(target);
  return {
    host,
    port: Number(new URL(target.url).port) || defaultPort,
    loopback: isLoopback(target.url),
    database: settings.database,
    user: username,
    password,
    tls: tlsMode === 'off' ? undefined : { servername: host, ...readTls({ tls }) },
    tlsMode,
    options: settings.options,
    needsChannelBinding: settings.needsChannelBinding,
  };
}
