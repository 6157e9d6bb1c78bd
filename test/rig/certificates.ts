import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { debian } from './packages.ts';
import { scratchFolder } from './processes.ts';

export const openssl = debian('openssl');

/** A new CA. `issue` makes a certificate that is good for a client and for a server on loopback. */
export function certificateAuthority() {
  const folder = scratchFolder();
  function request(name, commonName, ...args) {
    const files = { cert_file: join(folder, `${name}.crt`), key_file: join(folder, `${name}.key`) };
    const key = ['-newkey', 'ec', '-pkeyopt', 'ec_paramgen_curve:P-256', '-nodes', '-keyout', files.key_file];
    const subject = ['-subj', `/CN=${commonName}`, '-days', '2', '-out', files.cert_file];
    execFileSync(openssl.bin('openssl'), ['req', '-x509', ...key, ...subject, ...args], {
      env: openssl.env,
      stdio: 'pipe',
    });
    return files;
  }
  const ca = request('ca', 'test CA');
  let issued = 0;
  return {
    ca_file: ca.cert_file,
    issue: (commonName = 'localhost', names = 'DNS:localhost,IP:127.0.0.1') =>
      request(
        `leaf-${issued++}`,
        commonName,
        ...['-CA', ca.cert_file, '-CAkey', ca.key_file],
        ...['-addext', `subjectAltName=${names}`, '-addext', 'basicConstraints=CA:FALSE'],
      ),
  };
}
