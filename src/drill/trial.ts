import { formatDuration } from '../core/duration.ts';
import type { Duration, Instant } from '../core/time.ts';
import { isSplitBrain } from '../fleet/model.ts';
import type { Member } from './member.ts';
import { type Fault, isStep, splits, type Trial } from './model.ts';
import { type Look, type Stage, seenAs } from './stage.ts';
import { claimShowsStep, dateFollowsClock } from './step-check.ts';

/** How far into the silence between two renewals a fault begins. The lease then has the least time left. */
const LATE_IN_SILENCE = 0.9;
/** The time that a member is given to act on a reply, or a signal to arrive. */
const MOMENT: Duration = 0.05;
/** Longer than the judge takes to look at new evidence. */
export const VERDICT_DELAY: Duration = 0.3;

/** Waits until the leader is about to renew. It gives up after a lease, as with a leader that never falls silent. */
async function awaitEndOfSilence(stage: Stage, { proxy }: Member, usualSilence: Duration): Promise<void> {
  const deadline = stage.clock.now() + stage.setup.drill.lease;
  for (;;) {
    const now = stage.clock.now();
    const left = (proxy.lastTraffic ?? now) + LATE_IN_SILENCE * usualSilence - now;
    if (left <= 0 || now >= deadline) return;
    await stage.wait(left);
  }
}

/** Applies one fault to a steady election, and notes whether it took. The daemon alone decides what overlapped. */
export class TrialRun {
  /** The members that need a restart before the next trial. */
  readonly harmed = new Set<Member>();
  #began: Instant = 0;
  #ended?: Instant;
  #floor: Duration = 0;
  #takeover?: Duration;
  #doubt?: string;
  #paused = false;
  #wokenAt?: Instant;
  readonly #unheardSince = new Map<Member, Instant>();
  readonly #stage: Stage;
  readonly #leader: Member;
  readonly #fault: Fault;
  readonly #lease: Duration;

  constructor(stage: Stage, leader: Member, fault: Fault) {
    this.#stage = stage;
    this.#leader = leader;
    this.#fault = fault;
    this.#lease = stage.setup.drill.lease;
  }

  async run(usualSilence: Duration): Promise<Trial> {
    const [stage, leader, { kind }] = [this.#stage, this.#leader, this.#fault];
    await awaitEndOfSilence(stage, leader, usualSilence);
    this.#began = stage.clock.now();
    if (!stage.look().leaders.includes(leader)) this.#doubt = `${leader.name} lost the lead before the fault began`;
    await (isStep(kind) ? this.#step() : kind === 'pause' ? this.#pause() : this.#cut());
    const last = stage.look();
    if (this.#takeover !== undefined || !last.leaders.includes(leader)) this.harmed.add(leader);
    for (const member of stage.members) {
      if (member.isRunning) continue;
      this.harmed.add(member);
      if (member !== leader) this.#doubt ??= `${member.name} ${member.ending} during the trial`;
    }
    this.#ended = last.now;
    return this.result();
  }

  get hasBegun(): boolean {
    return this.#began > 0;
  }

  /** A proven overlap stands, whatever else is in doubt. */
  result(): Trial {
    const [began, ended = Infinity] = [this.#began, this.#ended];
    const doubt = this.#ended === undefined ? 'the trial was cut short' : this.#doubt;
    const overlaps = this.#stage
      .look()
      .election.overlaps.filter(({ since, until }) => until >= began && since <= ended);
    const seen = { ...this.#fault, leader: this.#leader.name, floor: this.#floor, takeover: this.#takeover, overlaps };
    if (overlaps.some(isSplitBrain)) return { ...seen, outcome: 'two_leaders' };
    return { ...seen, outcome: doubt ? 'unknown' : 'one_leader', doubt };
  }

  async #cut(): Promise<void> {
    const leader = this.#leader;
    leader.proxy.cut();
    const { leaders } = await this.#watch(this.#fault.size);
    if (this.#fault.size >= 2 * this.#lease) this.#doubtUnchallenged(leaders);
    leader.proxy.heal();
    await this.#watchAftermath();
    // Over a lease has passed, so one that still leads has renewed, or its lock needs no renewal.
    if ((leader.proxy.lastTraffic ?? 0) < this.#began && this.#stage.look().leaders.includes(leader))
      this.#doubt ??= `${leader.name} kept the lead and sent nothing to {store} during or after the cut; it may have another way to the store`;
  }

  async #pause(): Promise<void> {
    const leader = this.#leader;
    leader.signal('SIGSTOP');
    this.#paused = true;
    const stoppedAt = this.#stage.clock.now();
    const look = await this.#watch(this.#began + this.#fault.size - stoppedAt);
    if (this.#hasAnsweredSince(look, stoppedAt + MOMENT))
      this.#doubt ??= `${leader.name} answered while its command was paused, so the service runs elsewhere, as in a container`;
    leader.signal('SIGCONT');
    this.#paused = false;
    this.#wokenAt = this.#stage.clock.now();
    await this.#watchAftermath();
  }

  async #step(): Promise<void> {
    const [stage, leader, { kind, size }] = [this.#stage, this.#leader, this.#fault];
    const backward = kind === 'backward_step';
    const stepped = backward ? leader : (stage.members.find((member) => member !== leader) as Member);
    const step = backward ? -size : size;
    this.harmed.add(leader).add(stepped);
    // The cut comes first. A renewal after the step would set the deadline by the new time, and so hide the bug.
    leader.proxy.cut();
    const before = seenAs(await this.#watch(MOMENT), stepped);
    stepped.clock?.set(step);
    let verified = false;
    const hasHandedOver = (look: Look) => {
      verified ||= claimShowsStep(before, seenAs(look, stepped), step);
      return this.#takeover !== undefined && !look.leaders.includes(leader);
    };
    const { leaders } = await this.#watch(3 * this.#lease + Math.min(size, this.#lease), hasHandedOver);
    this.#doubtUnchallenged(leaders);
    await this.#awaitVerdict();
    if (verified || splits(this.result())) return;
    const followed = before?.clockOffset === undefined ? await dateFollowsClock(stage, stepped) : false;
    const why = stepped.isRunning ? 'does not tell its time' : 'ended before its clock could be read';
    if (followed === undefined)
      this.#doubt = `the step is unverified, since ${stepped.name} ${why}; have it send time_seconds in a claim reply`;
    else if (!followed)
      this.#doubt = `${stepped.name}'s clock did not show the step; libfaketime does not reach Go programs, static ones or containers`;
  }

  /** A leader that has been cut off for two leases should have given up or been replaced. */
  #doubtUnchallenged(leaders: Member[]): void {
    if (this.#takeover !== undefined || !leaders.includes(this.#leader)) return;
    const length = formatDuration(this.#stage.clock.now() - this.#began);
    this.#doubt ??= `${this.#leader.name} kept the lead through a cut of ${length} and nobody took over; it may have another way to the store, or a longer lease than drill.lease`;
  }

  /** Until the old leader has given way, or has led for long enough to have either renewed or been replaced. */
  async #watchAftermath(): Promise<void> {
    const limit = Math.max(this.#lease, 2 * this.#lease - this.#fault.size);
    const look = await this.#watch(limit, ({ leaders }) => !leaders.includes(this.#leader));
    if (this.#unheardSince.has(this.#leader) && look.leaders.includes(this.#leader))
      this.#doubt ??= `${this.#leader.name} gave no answer after the fault`;
    await this.#awaitVerdict();
  }

  /** Also leaves a deposed leader a moment in which to claim again. */
  async #awaitVerdict(): Promise<void> {
    await this.#watch(VERDICT_DELAY + this.#lease / 10 + this.#stage.setup.election.claim_lag);
  }

  async #watch(limit: Duration, isDone?: (look: Look) => boolean): Promise<Look> {
    let last: Look | undefined;
    for await (last of this.#stage.looks(limit)) {
      this.#note(last);
      if (isDone?.(last)) break;
    }
    return last as Look;
  }

  #note(look: Look): void {
    if (look.leaders.some((member) => member !== this.#leader)) this.#takeover ??= look.now - this.#began;
    // The daemon counts a pause as a late answer, but a paused member does nothing that could be missed.
    if (this.#wokenAt === undefined) this.#floor = Math.max(this.#floor, look.election.floor ?? 0);
    for (const member of this.#stage.members) {
      const unheardFor = look.now - (this.#unheardSince.get(member) ?? look.now);
      this.#floor = Math.max(this.#floor, unheardFor);
      if (unheardFor > this.#lease) this.#doubt ??= `${member.name} gave no answer for longer than the lease`;
      if (this.#isUnheard(member, look)) this.#unheardSince.getOrInsert(member, look.now);
      else this.#unheardSince.delete(member);
    }
  }

  #isUnheard(member: Member, look: Look): boolean {
    if (!member.isRunning || (member === this.#leader && this.#paused)) return false;
    if (member === this.#leader && this.#wokenAt !== undefined && !this.#hasAnsweredSince(look, this.#wokenAt))
      return true;
    return !seenAs(look, member)?.claim;
  }

  /** The leader's tenure stays open, and ends at its last yes, until it answers again. */
  #hasAnsweredSince({ status }: Look, moment: Instant): boolean {
    const tenure = status.elections
      .flatMap(({ tenures }) => tenures)
      .find(({ member }) => member === this.#leader.name);
    return !tenure || tenure.end.lo > moment;
  }
}
