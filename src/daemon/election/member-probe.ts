import type { ElectionConfig, MemberConfig } from '../../config/election.js';
import type { Election } from '../../leader/election.js';
import type { Member, MemberIdentity } from '../../leader/member.js';
import { Probation } from '../../leader/probation.js';
import type { Claim } from '../../model/leader.js';
import { inherit, isLoopback } from '../../systems/access.js';
import type { ElectionKind } from '../../systems/election-kind.js';
import type { Timed } from '../../time/clock.js';
import type { Context } from '../context.js';
import type { ProbeHandle } from '../scheduler.js';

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
  readonly probation?: Probation;
  readonly #identity: MemberIdentity;
  readonly #handle: ProbeHandle;
  #leading?: boolean;

  constructor(
    public endpoint: MemberConfig,
    onProbation: boolean,
    private readonly services: MemberServices,
  ) {
    const { config, kind, context, phase } = services;
    const { name, url, holder } = endpoint;
    this.#identity = {
      name,
      host: endpoint.host ?? (isLoopback(url) ? context.host : undefined),
      aliases: holder === undefined ? [new URL(url).host] : [holder],
    };
    this.election = services.electionOf(undefined);
    this.member = this.election.join(this.#identity);
    if (onProbation) {
      this.probation = new Probation((answer, counts) =>
        this.election.weigh(this.member, answer, counts ? undefined : false),
      );
    }
    const source = kind.connect(inherit(config, endpoint));
    this.#handle = context.scheduler.add({
      probe: 'claim',
      target: `${config.name}/${name}`,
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
    const election = this.services.electionOf(answer.value.group);
    if (election !== this.election) {
      this.election.leave(this.member);
      this.election = election;
      this.member = election.join(this.#identity);
    }
    election.hear(this.member, answer);
    if (this.probation) this.probation.add(answer);
    else election.weigh(this.member, answer);
    const leading = election.leads(answer.value);
    const changed = leading !== (this.#leading ?? false);
    this.#leading = leading;
    // A yes that hung, as through a pause, may be from any moment of it. Only the next one shows that it still believes.
    if (leading && answer.received - answer.sent > this.services.config.interval) this.runSoon();
    if (changed) this.services.onClaimChanged(this);
  }
}
