import { type Command, Option } from 'commander';
import { UserError } from '../core/user-error.ts';
import type { Access } from '../systems/fields.ts';

export type Flags = Record<string, string | undefined>;

const ACCESS_FLAGS = {
  'username <name>': 'for basic auth',
  'password-file <path>': 'for basic auth',
  'bearer-token-file <path>': 'a token to send',
  'ca-file <path>': 'the CA to trust',
  'cert-file <path>': 'a client certificate',
  'key-file <path>': "the client certificate's key",
  'server-name <name>': "the name to expect in the server's certificate",
};

export function accessOf(flags: Flags, prefix: string): Access {
  const flag = (name: string) => flags[new Option(`--${prefix}${name}`).attributeName()];
  const tls = {
    ca_file: flag('ca-file'),
    cert_file: flag('cert-file'),
    key_file: flag('key-file'),
    server_name: flag('server-name'),
  };
  if (!tls.cert_file !== !tls.key_file) throw new UserError(`--${prefix}cert-file and --${prefix}key-file go together`);
  return {
    username: flag('username'),
    password_file: flag('password-file'),
    bearer_token_file: flag('bearer-token-file'),
    tls: Object.values(tls).some(Boolean) ? tls : undefined,
  };
}

export function addAccessFlags(command: Command, prefix: string, heading: string): void {
  command.optionsGroup(heading);
  for (const [flag, help] of Object.entries(ACCESS_FLAGS)) command.option(`--${prefix}${flag}`, help);
}
