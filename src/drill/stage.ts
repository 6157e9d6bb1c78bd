import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { extname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { createLog } from '../core/log.ts';
import type { Clock, Duration, Instant } from '../core/time.ts';
import { type Daemon, startDaemon } from '../daemon/daemon.ts';
import type { Status } from '../daemon/model.ts';
import type { FleetElection } from '../fleet/model.ts';
import { fleetElections } from '../fleet/present.ts';
import { systemClock } from '../systems/kernel/clock.ts';
import { copyLibfaketime, FakeClock } from './fake-clock.ts';
import { Member, type MemberParts } from './member.ts';
import { DrillStopped } from './model.ts';
import type { Setup } from './setup.ts';
import { StoreProxy } from './store-proxy.ts';

const LOOK_EVERY: Duration = 0.02;
const REAPER = fileURLToPath(new URL(`reaper${extname(import.meta.url)}`, import.meta.url));

export interface StageOptions extends Pick<MemberParts, 'folder' | 'onOutput'> {
  /** Without it, the members keep the machine's clock. */
  libfaketime?: string;
  /** Makes every wait throw its reason. */
  signal?: AbortSignal;
}

/** The election at one moment, as the daemon sees it. */
export interface Look {
  now: Instant;
  status: Status;
  election: FleetElection;
  /** The running members that claim the lead. */
  leaders: Member[];
}

/** The user's members, and an ordinary daemon that watches them. */
export class Stage {
  readonly members: Member[];
  readonly setup: Setup;
  readonly daemon: Daemon;
  readonly clock: Clock;
  readonly #reaper;
  readonly #signal?: AbortSignal;

  private constructor(setup: Setup, daemon: Daemon, clock: Clock, { libfaketime, signal, ...parts }: StageOptions) {
    this.setup = setup;
    this.daemon = daemon;
    this.clock = clock;
    this.#signal = signal;
    const scratch = mkdtempSync(join(tmpdir(), 'skewwatch-drill-'));
    this.#reaper = spawn(process.execPath, [REAPER, scratch], { detached: true, stdio: ['pipe', 'ignore', 'ignore'] });
    const tellReaper = () =>
      this.#reaper.stdin.write(`${JSON.stringify(this.members.flatMap(({ pid }) => pid ?? []))}\n`);
    // If somebody ends the reaper, `close` still stops the members.
    this.#reaper.stdin.on('error', () => {});
    const library = libfaketime && copyLibfaketime(libfaketime, scratch);
    this.members = setup.drill.members.map(
      (member, index) =>
        new Member(member, {
          ...parts,
          proxy: new StoreProxy(setup.drill.store, clock),
          clock: library ? new FakeClock(library, join(scratch, `clock-${index}`)) : undefined,
          onStartOrExit: tellReaper,
        }),
    );
  }

  /** No member runs until `start`. */
  static async open(setup: Setup, options: StageOptions): Promise<Stage> {
    const clock = await systemClock();
    const daemon = await startDaemon(setup.watched, { clock, log: createLog('silent'), readOnly: true });
    const stage = new Stage(setup, daemon, clock, options);
    await Promise.all(stage.members.map(({ proxy }) => proxy.listen()));
    return stage;
  }

  async start(): Promise<void> {
    for (const member of this.members) await member.start();
  }

  look(): Look {
    const status = this.daemon.status();
    const { name } = this.setup.election;
    const election = fleetElections(status).find((each) => each.name === name);
    if (!election) throw new DrillStopped(`${name} holds several elections, and a drill takes one`);
    const leaders = this.members.filter((member) => member.isRunning && member.name in election.ledFor);
    return { now: status.uptime, status, election, leaders };
  }

  /** Looks again and again, until `limit` has passed. The last look comes at the limit. */
  async *looks(limit: Duration): AsyncGenerator<Look> {
    const deadline = this.clock.now() + limit;
    for (;;) {
      const look = this.look();
      yield look;
      if (look.now >= deadline) return;
      await this.wait(Math.min(LOOK_EVERY, deadline - look.now));
    }
  }

  async wait(length: Duration): Promise<void> {
    await sleep(length * 1000, undefined, { signal: this.#signal }).catch(() => {});
    this.#signal?.throwIfAborted();
  }

  /**
   * The detection floor remembers a late answer for up to a minute. Watching the election anew keeps one trial's
   * pause or restart out of the next one's floor. Tenures and overlaps are kept, as in any reload.
   */
  async resetFloor(): Promise<void> {
    const { watched } = this.setup;
    await this.daemon.reload(async () => ({ ...watched, elections: [] }));
    await this.daemon.reload(async () => watched);
  }

  async close(): Promise<void> {
    // The daemon goes first, or it would record the members' ends as a fault.
    await this.daemon.stop();
    await Promise.all(this.members.map((member) => member.stop()));
    this.#reaper.stdin.end();
    if (this.#reaper.exitCode === null && this.#reaper.signalCode === null) await once(this.#reaper, 'exit');
  }
}

export const seenAs = ({ election }: Look, { name }: Member) => election.members.find((each) => each.name === name);
