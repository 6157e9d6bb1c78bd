import type { Context } from '../core/context.ts';
import type { ProbeHandle } from '../core/scheduler.ts';
import type { Timed } from '../core/time.ts';
import { inherit, isLoopback } from '../systems/access.ts';
import type { ElectionKind } from '../systems/election-kind.ts';
import type { ElectionConfig, MemberConfig } from './config.ts';
import type { Claim } from './model.ts';
import type { Election } from './trackers/election.ts';
import type { Member, MemberIdentity } from './trackers/member.ts';
import { PendingClaims } from './trackers/pending-claims.ts';

export interface MemberServices {
  config: ElectionConfig;
  kind: ElectionKind;
  context: Context;
  phase: number;
  /** The election of that shard, or the election itself. */
  electionOf(group: string | undefined): Election;
  onClaimChanged(probe: MemberProbe): void;
}

/** Asks one member for its claim, and hands the answers to the election that it turns out to be in. */
export class MemberProbe {
  election: Election;
  member: Member;
  readonly pending?: PendingClaims;
  readonly #identity: MemberIdentity;
  readonly #handle: ProbeHandle;
  #leading?: boolean;
  endpoint: MemberConfig;
  readonly #services: MemberServices;

  constructor(endpoint: MemberConfig, mayBeLeaving: boolean, services: MemberServices) {
    this.endpoint = endpoint;
    this.#services = services;
    const { config, kind, context, phase } = services;
    const { name, url, holder } = endpoint;
    this.#identity = {
      name,
      host: endpoint.host ?? (isLoopback(url) ? context.host : undefined),
      aliases: holder === undefined ? [new URL(url).host] : [holder],
    };
    this.election = services.electionOf(undefined);
    this.member = this.election.join(this.#identity);
    if (mayBeLeaving) {
      this.pending = new PendingClaims((answer, counts) =>
        this.election.track(this.member, answer, counts ? undefined : false),
      );
    }
    const source = kind.connect(inherit(config, endpoint));
    this.#handle = context.scheduler.add({
      probe: 'claim',
      target: `${config.name}/${name}`,
      of: { group: config.name, member: name },
      interval: config.interval,
      timeout: config.timeout,
      phase,
      ask: () => source.claim(),
      abort: () => source.close(),
      onAnswer: (answer) => this.#onAnswer(answer),
      onFailure: () => this.election.miss(this.member),
    });
  }

  runSoon(): void {
    this.#handle.runSoon();
  }

  stop(): void {
    this.#handle.stop();
  }

  #onAnswer(answer: Timed<Claim>): void {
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
  }
}
