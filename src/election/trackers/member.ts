import { RemoteClock } from '../../clock/trackers/remote.ts';
import type { Bracket } from '../../core/bracket.ts';
import type { Duration, Instant, Timed } from '../../core/time.ts';
import type { Claim, Tenure } from '../model.ts';
import type { PaceRules } from './pace.ts';
import { ReplyAge } from './reply-age.ts';
import { TenureTracker } from './tenures.ts';

/** How a member is known before it has answered. */
export interface MemberIdentity {
  name: string;
  host?: string;
  /** What the store may call it, besides its name. */
  aliases: readonly string[];
}

/** Host names ignore case, and a process may know its full name while its node has the short one, or the reverse. */
function sameHostName(a: string, b: string): boolean {
  const [short = '', long = ''] = [a.toLowerCase(), b.toLowerCase()].sort((x, y) => x.length - y.length);
  return short === long || (/^[a-z][\w-]*$/.test(short) && long.startsWith(`${short}.`) && /^[\w.-]+$/.test(long));
}

/** All that is known of one member of one election. */
export class Member {
  readonly tracker: TenureTracker;
  readonly clock = new RemoteClock();
  readonly clockAge = new ReplyAge();
  /** Absent after a failed probe. */
  answer?: Timed<Claim>;
  /** When it stopped being watched. It is remembered a little longer, in case it is listed again. */
  leftAt?: Instant;
  announced = false;
  takeovers = 0;
  /** Tenures begun only because of a gap between two yeses. */
  splits = 0;
  term?: { value: number; identity: string | undefined };
  /** Claims that wait for the store to be asked after them. */
  unchecked: { moment: Bracket; tenure: Tenure }[] = [];
  stale = false;
  /** Its last yes may have been only a lingering gauge. */
  inDoubt = false;
  lastStaleAt?: Instant;
  lastStep?: { size: Duration; at: Instant };
  /** The newest of its tenures that has been written down. */
  recorded?: Tenure;
  /** The member that this one turned out to be a second name of. */
  sameAs?: Member;
  /** The certain end of its open tenure when that was last written down. */
  recordedUntil: Instant = 0;
  identity: MemberIdentity;

  /** `members` are all of its election's. */
  constructor(
    identity: MemberIdentity,
    members: ReadonlyMap<string, Member>,
    rules: PaceRules,
    now: Instant,
    newest?: Tenure,
  ) {
    this.identity = identity;
    this.recorded = newest;
    const otherClocks = () =>
      members.values().flatMap((other) => (other !== this && other.tracker.clock ? [other.tracker.clock] : []));
    this.tracker = new TenureTracker(identity.name, rules, otherClocks, now, newest);
  }

  get name(): string {
    return this.identity.name;
  }

  /** Whether the holder is one of its names, written as another spelling of the same host name. */
  resembles(holder: string): boolean {
    return [this.name, ...this.identity.aliases].some((name) => sameHostName(name, holder));
  }

  isCalled(holder: string): boolean {
    return (
      holder === this.name ||
      this.identity.aliases.includes(holder) ||
      this.answer?.value.aliases?.includes(holder) === true
    );
  }
}
