import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { z } from 'zod';
import { ProbeError } from '../../core/probe.ts';
import type { Duration, Instant } from '../../core/time.ts';

/** A kubeconfig's `exec`: the program that prints a credential, as `aws eks get-token` does. */
export const execSchema = z.object({
  apiVersion: z.string(),
  command: z.string().min(1),
  args: z.array(z.string()).nullish(),
  env: z.array(z.object({ name: z.string(), value: z.string() })).nullish(),
  interactiveMode: z.string().nullish(),
  provideClusterInfo: z.boolean().nullish(),
});

type Exec = z.infer<typeof execSchema> & { cluster: object };

const credentialSchema = z
  .object({
    token: z.string().optional(),
    clientCertificateData: z.string().optional(),
    clientKeyData: z.string().optional(),
    expirationTimestamp: z.string().nullish(),
  })
  .refine(({ token, clientCertificateData, clientKeyData }) => token || (clientCertificateData && clientKeyData));

export type Credential = z.infer<typeof credentialSchema>;

const TIMEOUT_MS = 30_000;
/** The program is run no more often than this, whatever goes wrong. */
const SHORTEST_USE: Duration = 5;
const RENEWED_EARLY_BY: Duration = 30;

const now = (): Instant => performance.now() / 1000;

async function run({ apiVersion, command, args, env, provideClusterInfo, cluster }: Exec): Promise<Credential> {
  const spec = { interactive: false, cluster: provideClusterInfo ? cluster : undefined };
  const running = promisify(execFile)(command, args ?? [], {
    timeout: TIMEOUT_MS,
    killSignal: 'SIGKILL',
    env: {
      ...process.env,
      ...Object.fromEntries((env ?? []).map(({ name, value }) => [name, value])),
      KUBERNETES_EXEC_INFO: JSON.stringify({ apiVersion, kind: 'ExecCredential', spec }),
    },
  });
  running.child.stdin?.end();
  // One that hangs must not outlive the daemon, whose timer would have ended it.
  const kill = () => running.child.kill('SIGKILL');
  process.once('exit', kill);
  running.child.once('close', () => process.off('exit', kill));
  const { stdout } = await running.catch(({ code, killed }) => {
    const what = code === 'ENOENT' ? 'was not found; install it, or give its full path' : undefined;
    const failure = `${killed ? 'did not end in time' : `failed (${code})`}; try kubectl with this kubeconfig`;
    throw new ProbeError('credentials', `the "exec" command of kubeconfig_file ${what ?? failure}`);
  });
  try {
    return credentialSchema.parse(JSON.parse(stdout).status);
  } catch {
    throw new ProbeError('credentials', 'the "exec" command of kubeconfig_file printed no ExecCredential');
  }
}

/** Keeps a program's credential until it is about to expire or is refused. */
export class ExecPlugin {
  static readonly #shared = new Map<string, ExecPlugin>();
  #credential?: Promise<Credential>;
  #ranAt: Instant = 0;
  #renewAt: Instant = 0;
  readonly #exec: Exec;

  /** All connections with these settings share one, so that the program runs once for them all. */
  static for(exec: Exec): ExecPlugin {
    return ExecPlugin.#shared.getOrInsertComputed(JSON.stringify(exec), () => new ExecPlugin(exec));
  }

  private constructor(exec: Exec) {
    this.#exec = exec;
  }

  credential(): Promise<Credential> {
    if (this.#credential && now() < Math.max(this.#renewAt, this.#ranAt + SHORTEST_USE)) return this.#credential;
    this.#ranAt = this.#renewAt = Number.POSITIVE_INFINITY;
    this.#credential = run(this.#exec);
    const ended = (life: Duration) => {
      this.#ranAt = now();
      this.#renewAt = now() + (Number.isNaN(life) ? Number.POSITIVE_INFINITY : life - RENEWED_EARLY_BY);
    };
    this.#credential.then(
      ({ expirationTimestamp }) => ended((Date.parse(expirationTimestamp ?? '') - Date.now()) / 1000),
      () => ended(0),
    );
    return this.#credential;
  }

  noteRefusal(): void {
    this.#renewAt = 0;
  }
}
