import { formatDuration } from '../core/duration.ts';
import type { Duration, Instant } from '../core/time.ts';
import { isSplitBrain } from '../fleet/model.ts';
import { trialInWords } from './conclusions.ts';
import { INSTALL_LIBFAKETIME } from './fake-clock.ts';
import type { Member } from './member.ts';
import {
  DrillStopped,
  type Fault,
  type FaultKind,
  isStep,
  type Results,
  SWEEP_ORDER,
  splits,
  type Trial,
} from './model.ts';
import { LARGEST, search } from './search.ts';
import type { Stage } from './stage.ts';
import { expectSteady, settle } from './steady.ts';
import { TrialRun, VERDICT_DELAY } from './trial.ts';

/** The length of the run with no fault, in leases. It shows that the leader renews. */
const STEADY_FOR = 1.5;
const LONGEST_PROOF: Duration = 10;

export interface Plan {
  /** Absent for a sweep. */
  faults?: Fault[];
  /** The time that a sweep may take. */
  budget: Duration;
  onProgress(elapsed: Duration, text: string): void;
}

/** Runs the members with no fault, and then with one fault after another. */
export class Drill {
  readonly #results: Results;
  readonly #began: Instant;
  #usualSilence: Duration = 0;
  #longestTrial: Duration = 0;
  readonly #runs: TrialRun[] = [];
  readonly #stage: Stage;
  readonly #plan: Plan;

  constructor(stage: Stage, plan: Plan) {
    this.#stage = stage;
    this.#plan = plan;
    this.#began = stage.clock.now();
    const { election, drill } = stage.setup;
    const nothingYet = { trials: [], skipped: {}, unfinished: [], unprovoked: [] };
    this.#results = { election: election.name, lease: drill.lease, faults: plan.faults, ...nothingYet };
  }

  async run(): Promise<Results> {
    const results = this.#results;
    try {
      await this.#runWithNoFault();
      if (this.#plan.faults) for (const fault of this.#plan.faults) await this.#try(fault);
      else await this.#sweep();
    } catch (error) {
      if (!(error instanceof DrillStopped)) throw error;
      results.stopped = error.message;
      // What stopped it may be a second leader, of which the proof is a few answers away.
      await this.#awaitProof().catch(() => {});
    }
    this.#updateResults();
    return results;
  }

  /** Restarts the members that the last fault has harmed. */
  async recover(): Promise<void> {
    const harmed = this.#runs.at(-1)?.harmed ?? [];
    await Promise.all([...harmed].map((member) => member.restart()));
  }

  get #overlaps() {
    return this.#stage.daemon.status().judgements.flatMap(({ overlaps }) => overlaps);
  }

  get #elapsed(): Duration {
    return this.#stage.clock.now() - this.#began;
  }

  /** On a busy machine the answers come late, so it waits on while two members claim and nothing is proven. */
  async #awaitProof(): Promise<void> {
    await this.#stage.wait(VERDICT_DELAY + 4 * this.#stage.setup.election.interval);
    for await (const { leaders } of this.#stage.looks(LONGEST_PROOF)) {
      if (leaders.length < 2 || this.#overlaps.some(({ live }) => live)) return;
    }
  }

  #say(text: string): void {
    this.#plan.onProgress(this.#elapsed, text);
  }

  /** A proof can come after its trial has ended, so every trial is read again. */
  #updateResults(): void {
    const results = this.#results;
    results.trials = this.#runs.filter(({ hasBegun }) => hasBegun).map((run) => run.result());
    const provoked = new Set(results.trials.flatMap(({ overlaps }) => overlaps.map(({ id }) => id)));
    results.unprovoked = this.#overlaps.filter((overlap) => isSplitBrain(overlap) && !provoked.has(overlap.id));
  }

  #settle(): Promise<Member> {
    // A member whose clock was ahead may have written a lease that ends that much later.
    const last = this.#results.trials.at(-1);
    return settle(this.#stage, (why) => this.#say(`waiting: ${why}`), last?.kind === 'forward_step' ? last.size : 0);
  }

  async #runWithNoFault(): Promise<void> {
    const stage = this.#stage;
    const length = STEADY_FOR * this.#results.lease;
    await stage.start();
    const leader = await this.#settle();
    await expectSteady(stage, leader, length);
    this.#usualSilence = leader.proxy.usualSilence(length);
    this.#say(`no fault: ${leader.name} led alone for ${formatDuration(length)}`);
  }

  async #try(fault: Fault): Promise<Trial> {
    const before = this.#elapsed;
    await this.recover();
    const leader = await this.#settle();
    this.#updateResults();
    if (this.#results.unprovoked.length > 0) throw new DrillStopped('two members led while no fault was applied');
    const run = new TrialRun(this.#stage, leader, fault);
    this.#runs.push(run);
    const trial = await run.run(this.#usualSilence);
    this.#results.trials.push(trial);
    this.#longestTrial = Math.max(this.#longestTrial, this.#elapsed - before);
    this.#say(trialInWords(trial));
    return trial;
  }

  #hasTimeForTrial(): boolean {
    const expected = Math.max(this.#longestTrial, (LARGEST + 1) * this.#results.lease);
    return this.#elapsed + expected <= this.#plan.budget;
  }

  #whyNotTry(kind: FaultKind): string | undefined {
    const cutIsHarmful = this.#results.trials.some((trial) => trial.kind === 'cut' && splits(trial));
    if (isStep(kind) && cutIsHarmful) return 'a step comes with a cut, which alone gives two leaders';
    if (isStep(kind) && !this.#stage.members[0]?.clock) return INSTALL_LIBFAKETIME;
    return this.#hasTimeForTrial() ? undefined : 'the time ran out; raise --budget';
  }

  /** The searches take turns, so that a short budget costs precision before it costs a whole sort of fault. */
  async #sweep(): Promise<void> {
    const results = this.#results;
    const turns = SWEEP_ORDER.map((kind) => {
      const sizes = search(results.lease, this.#stage.setup.election.interval, () => results.trials);
      return { kind, sizes, size: sizes.next().value as Duration };
    });
    results.unfinished = [...SWEEP_ORDER];
    for (let turn = turns.shift(); turn; turn = turns.shift()) {
      const { kind, sizes, size } = turn;
      results.skipped[kind] = this.#whyNotTry(kind);
      if (results.skipped[kind]) continue;
      const trial = await this.#try({ kind, size });
      if (trial.outcome === 'unknown') continue;
      const next = sizes.next(trial);
      if (next.done) results.unfinished = results.unfinished.filter((each) => each !== kind);
      else turns.push({ kind, sizes, size: next.value });
    }
  }
}
