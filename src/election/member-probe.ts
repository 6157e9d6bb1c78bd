import type { Context } from '../core/context.ts';
import type { ProbeError } from '../core/probe.ts';
import type { ProbeHandle } from '../core/scheduler.ts';
import type { Duration, Instant, Timed } from '../core/time.ts';
import { inherit, isLoopback } from '../systems/access.ts';
import type { ElectionKind } from '../systems/election-kind.ts';
import { type ElectionConfig, type MemberConfig, probeLabels } from './config.ts';
import { type Claim, MISREAD } from './model.ts';
import type { Election } from './trackers/election.ts';
import type { Member, MemberIdentity } from './trackers/member.ts';
import { PendingClaims } from './trackers/pending-claims.ts';

/** How long one misread answer keeps the whole election unknown. Its member may be down for a while. */
const MISREAD_FOR: Duration = 600;
/** A found member that fails in one of these ways has no claim for us, so it is spared most requests. */
const LASTING_FAILURES = ['not_found', 'unauthorized', 'status', 'malformed', 'too_large'];
const ASK_AGAIN_AFTER: Duration = 30;

export interface MemberServices {
  config: ElectionConfig;
  kind: ElectionKind;
  context: Context;
  phase: number;
  /** Its election was found by itself. A member that cannot be read is then normal. */
  found: boolean;
  /** Shared by the election's members. Where `2` means leader, the two members that answer `1` must not be believed. */
  misread?: { error: ProbeError; until: Instant };
  /** The election of that shard, or the election itself. */
  electionOf(group: string | undefined): Election;
  onClaimChanged(probe: MemberProbe): void;
  /** It has failed, or has answered no. */
  onNoClaim(probe: MemberProbe): void;
}

/** Asks one member for its claim, and hands the answers to the election that it turns out to be in. */
export class MemberProbe {
  election: Election;
  member: Member;
  readonly pending?: PendingClaims;
  /** It comes from a list that says which members are being shut down, as that of pods does. */
  readonly discoveryTellsLeaving: boolean;
  /** Why the last probe gave no answer. */
  failure?: ProbeError;
  #sparedUntil = Number.NEGATIVE_INFINITY;
  readonly #identity: MemberIdentity;
  readonly #handle: ProbeHandle;
  #leading?: boolean;
  endpoint: MemberConfig;
  readonly #services: MemberServices;

  constructor(endpoint: MemberConfig, discoveryTellsLeaving: boolean, services: MemberServices) {
    this.discoveryTellsLeaving = discoveryTellsLeaving;
    this.endpoint = endpoint;
    this.#services = services;
    const { config, kind, context, phase, found } = services;
    const { name, url, holder } = endpoint;
    this.#identity = {
      name,
      host: endpoint.host ?? (isLoopback(url) ? context.host : undefined),
      aliases: holder === undefined ? [new URL(url).host] : [holder],
    };
    this.election = services.electionOf(undefined);
    this.member = this.election.join(this.#identity);
    if (discoveryTellsLeaving || kind.claimLingers)
      this.pending = new PendingClaims((answer, weight) => this.election.track(this.member, answer, weight));
    const source = kind.connect(inherit(config, endpoint));
    this.#handle = context.scheduler.add({
      probe: 'claim',
      target: `${config.name}/${name}`,
      labels: probeLabels(config),
      of: { group: config.name, member: name },
      interval: config.interval,
      timeout: config.timeout,
      phase,
      optional: found,
      quiet: found,
      ask: () => (context.clock.now() < this.#sparedUntil ? Promise.reject(this.failure) : source.claim()),
      abort: () => source.close(),
      onAnswer: (answer) => this.#onAnswer(answer),
      onFailure: (error) => this.#onFailure(error),
    });
  }

  /** By its last probe. Undefined until that has ended. */
  get leads(): boolean | undefined {
    return this.failure ? false : this.#leading;
  }

  /** Whether it leads, or has a yes that still waits for the store. */
  get claims(): boolean {
    return this.leads === true || this.pending?.waitsFor(Number.MAX_VALUE) === true;
  }

  runSoon(): void {
    this.#handle.runSoon();
  }

  stop(): void {
    this.#handle.stop();
  }

  #onFailure(error: ProbeError): void {
    const services = this.#services;
    const now = services.context.clock.now();
    if (error.reason === MISREAD && error !== services.misread?.error)
      services.misread = { error, until: now + MISREAD_FOR };
    if (services.found && now >= this.#sparedUntil && LASTING_FAILURES.includes(error.reason))
      this.#sparedUntil = now + (error.reason === this.failure?.reason ? ASK_AGAIN_AFTER : 0);
    this.failure = error;
    this.election.miss(this.member);
    services.onNoClaim(this);
  }

  #onAnswer(answer: Timed<Claim>): void {
    const { misread } = this.#services;
    if (misread && answer.received < misread.until) throw misread.error;
    this.failure = undefined;
    const election = this.#services.electionOf(answer.value.group);
    if (election !== this.election) {
      this.election.leave(this.member);
      this.election = election;
      this.member = election.join(this.#identity);
    }
    election.noteAnswer(this.member, answer);
    if (this.pending) this.pending.add(answer);
    else election.track(this.member, answer);
    const leading = election.leads(answer.value);
    const changed = leading !== (this.#leading ?? false);
    this.#leading = leading;
    // This answer was slow, so it may predate a pause. Ask again to see if the member still leads.
    if (leading && answer.received - answer.sent > this.#services.config.interval) this.runSoon();
    if (changed) this.#services.onClaimChanged(this);
    if (!leading) this.#services.onNoClaim(this);
  }
}
