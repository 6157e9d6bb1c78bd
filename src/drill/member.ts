import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { type DrillMemberConfig, STORE_PLACEHOLDER } from './config.ts';
import { type FakeClock, removeSharedMemoryOf } from './fake-clock.ts';
import { DrillStopped } from './model.ts';
import { killStrays, signalGroup, signalTree } from './process-tree.ts';
import { PROXY_HOST, type StoreProxy } from './store-proxy.ts';

const GRACE_MS = 2000;

export interface MemberParts {
  proxy: StoreProxy;
  /** Absent if no step will be tried. */
  clock?: FakeClock;
  folder: string;
  /** Is given each line that the member prints. */
  onOutput?(member: string, line: string): void;
  onStartOrExit(): void;
}

/** One of the user's processes, with its own wall clock and its own way to the store. */
export class Member {
  readonly name: string;
  readonly proxy: StoreProxy;
  readonly clock?: FakeClock;
  /** Absent while it is not running, so that an id which has passed to another process is never signalled. */
  pid?: number;
  /** How it last ended, in words that follow its name. */
  ending?: string;
  #exited: Promise<unknown> = Promise.resolve();
  readonly #config: DrillMemberConfig;
  readonly #parts: MemberParts;

  constructor(config: DrillMemberConfig, parts: MemberParts) {
    this.name = config.name;
    this.proxy = parts.proxy;
    this.clock = parts.clock;
    this.#config = config;
    this.#parts = parts;
  }

  get isRunning(): boolean {
    return this.pid !== undefined;
  }

  async start(): Promise<void> {
    const { folder, onOutput, onStartOrExit } = this.#parts;
    const [program = '', ...args] = this.#config.command.map((argument) => this.#withStore(argument));
    const output = onOutput ? 'pipe' : 'ignore';
    // In a process group of its own, a signal reaches a wrapper script and the service behind it.
    const child = spawn(program, args, {
      cwd: folder,
      env: this.#environment(),
      detached: true,
      stdio: ['ignore', output, output],
    });
    const { pid } = child;
    if (pid === undefined) {
      const [{ code }] = await once(child, 'error');
      throw new DrillStopped(`${this.name} could not be started (${code}); check the first word of its command`);
    }
    this.pid = pid;
    onStartOrExit();
    for (const input of [child.stdout, child.stderr])
      if (input) createInterface({ input }).on('line', (line) => onOutput?.(this.name, line));
    child.once('exit', (code, signal) => {
      signalGroup(pid, 'SIGKILL');
      if (this.clock) removeSharedMemoryOf(pid);
      this.pid = undefined;
      this.ending = signal ? `was ended by ${signal}` : `exited with code ${code}`;
      onStartOrExit();
    });
    this.#exited = once(child, 'exit');
  }

  signal(signal: NodeJS.Signals): void {
    if (this.pid === undefined) return;
    if (signal === 'SIGSTOP' || signal === 'SIGCONT' || signal === 'SIGKILL') signalTree(this.pid, signal);
    else signalGroup(this.pid, signal);
  }

  async kill(): Promise<void> {
    this.signal('SIGKILL');
    await this.#exited;
  }

  /** Undoes every fault. It is killed first, since setting a running member's clock right would be one more step. */
  async restart(): Promise<void> {
    await this.kill();
    this.clock?.set(0);
    this.proxy.reset();
    this.proxy.heal();
    await this.start();
  }

  /** Gives it a moment to release its lease, so that the next drill need not wait for that to run out. */
  async stop(): Promise<void> {
    this.proxy.heal();
    this.signal('SIGCONT');
    if (this.pid !== undefined) killStrays(this.pid);
    this.signal('SIGTERM');
    await Promise.race([this.#exited, sleep(GRACE_MS, undefined, { ref: false })]);
    await this.kill();
    this.proxy.close();
  }

  #withStore(text: string): string {
    const { port } = this.proxy;
    const parts: Record<string, string> = { '{store_host}': PROXY_HOST, '{store_port}': String(port) };
    return text.replace(STORE_PLACEHOLDER, (placeholder) => parts[placeholder] ?? `${PROXY_HOST}:${port}`);
  }

  #environment(): NodeJS.ProcessEnv {
    const own = Object.fromEntries(this.#config.env.map(([key, value]) => [key, this.#withStore(value)]));
    const env = { ...process.env, ...own };
    if (!this.clock) return env;
    // libfaketime would prefer FAKETIME to the file that holds the offset.
    const preload = [env.LD_PRELOAD, this.clock.env.LD_PRELOAD].filter(Boolean).join(' ');
    return { ...env, ...this.clock.env, LD_PRELOAD: preload, FAKETIME: undefined };
  }
}
