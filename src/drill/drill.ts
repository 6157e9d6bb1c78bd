import { formatDuration } from '../core/duration.ts';
import type { Duration, Instant } from '../core/time.ts';
import { isSplitBrain } from '../fleet/model.ts';
import { trialInWords } from './conclusions.ts';
import { INSTALL_LIBFAKETIME } from './fake-clock.ts';
import { DrillStopped, type Fault, type FaultKind, isStep, type Results, SWEEP_ORDER, type Trial } from './model.ts';
import { narrowDown } from './search.ts';
import type { Stage } from './stage.ts';
import { expectSteady, settle } from './steady.ts';
import { TrialRun, VERDICT_DELAY } from './trial.ts';

/** The largest size that a sweep tries, in leases. */
const LARGEST = 2;
/** The length of the run with no fault, in leases. It shows that the leader renews. */
const STEADY_FOR = 1.5;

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
  #last?: { run: TrialRun; fault: Fault };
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
      await this.#stage.wait(VERDICT_DELAY + 4 * this.#stage.setup.election.interval).catch(() => {});
    }
    results.unprovoked = this.#unprovoked();
    return results;
  }

  /** Restarts the members that the last fault has harmed. */
  async recover(): Promise<void> {
    const harmed = [...(this.#last?.run.harmed ?? [])];
    this.#last?.run.harmed.clear();
    await Promise.all(harmed.map((member) => member.restart()));
  }

  get #elapsed(): Duration {
    return this.#stage.clock.now() - this.#began;
  }

  #say(text: string): void {
    this.#plan.onProgress(this.#elapsed, text);
  }

  #unprovoked() {
    const provoked = new Set(this.#results.trials.flatMap(({ overlaps }) => overlaps.map(({ id }) => id)));
    const overlaps = this.#stage.daemon.status().judgements.flatMap(({ overlaps }) => overlaps);
    return overlaps.filter((overlap) => isSplitBrain(overlap) && !provoked.has(overlap.id));
  }

  async #runWithNoFault(): Promise<void> {
    const stage = this.#stage;
    const length = STEADY_FOR * this.#results.lease;
    await stage.start();
    const leader = await settle(stage);
    await expectSteady(stage, leader, length);
    this.#usualSilence = leader.proxy.usualSilence(length);
    this.#say(`no fault: ${leader.name} led alone for ${formatDuration(length)}`);
  }

  async #try(fault: Fault): Promise<Trial> {
    const before = this.#elapsed;
    await this.recover();
    // A member whose clock was ahead may have written a lease that ends that much later.
    const leader = await settle(this.#stage, this.#last?.fault.kind === 'forward_step' ? this.#last.fault.size : 0);
    if (this.#unprovoked().length > 0) throw new DrillStopped('two members led while no fault was applied');
    const run = new TrialRun(this.#stage, leader, fault);
    this.#last = { run, fault };
    const trial = await run.run(this.#usualSilence).catch((error) => {
      // An overlap that was proven before an interruption still belongs to this fault.
      if (run.hasBegun) this.#results.trials.push(run.result('the trial was cut short'));
      throw error;
    });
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
    const cut = this.#results.trials.find((trial) => trial.kind === 'cut');
    if (isStep(kind) && cut?.outcome === 'two_leaders') return 'a step comes with a cut, which alone gives two leaders';
    if (isStep(kind) && !this.#stage.members[0]?.clock) return INSTALL_LIBFAKETIME;
    return this.#hasTimeForTrial() ? undefined : 'the time ran out; raise --budget';
  }

  /** Every sort at its largest size comes first, so that a short budget costs only precision. */
  async #sweep(): Promise<void> {
    const results = this.#results;
    const searches = [];
    for (const kind of SWEEP_ORDER) {
      results.skipped[kind] = this.#whyNotTry(kind);
      if (results.skipped[kind]) continue;
      const trial = await this.#try({ kind, size: LARGEST * results.lease });
      if (trial.outcome !== 'two_leaders') continue;
      const sizes = narrowDown(trial, this.#stage.setup.election.interval);
      searches.push({ kind, sizes, next: sizes.next() });
      results.unfinished.push(kind);
    }
    // They take turns, for the same reason.
    for (let search = searches.shift(); search; search = searches.shift()) {
      const { kind, sizes, next } = search;
      if (next.done) results.unfinished = results.unfinished.filter((each) => each !== kind);
      if (next.done || !this.#hasTimeForTrial()) continue;
      const { outcome } = await this.#try({ kind, size: next.value });
      if (outcome !== 'unknown') searches.push({ kind, sizes, next: sizes.next(outcome === 'two_leaders') });
    }
  }
}
