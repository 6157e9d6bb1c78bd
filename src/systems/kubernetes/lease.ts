import { z } from 'zod';
import type { Duration, Instant } from '../../core/time.ts';
import { type Holding, KILL_ALLOWANCE, LATE_SHARE } from '../../election/model.ts';
import { text } from '../fields.ts';

export const objectName = text.regex(
  /^[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?$/,
  'expected a Kubernetes name: lower-case letters, digits, "-" and "."',
);

export const labelSelector = text.regex(/\S/, 'expected a label selector such as app=billing');

function hasGroup(pattern: string): boolean {
  try {
    return (new RegExp(`${new RegExp(pattern).source}|`).exec('')?.length ?? 0) > 1;
  } catch {
    return false;
  }
}

export const holderPattern = text.refine(hasGroup, "expected a regular expression with a group for the holder's name");

/** The control plane and controller-runtime hold a Lease as `<hostname>_<uuid>`. */
const HOSTNAME_AND_UUID = /^(.+)_[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}$/;
/** Whoever can write a Lease chooses its holder, which becomes a label. */
const LONGEST_HOLDER = 512;

export const leaseSchema = z.object({
  metadata: z.object({ namespace: z.string(), name: z.string(), resourceVersion: z.string() }),
  spec: z
    .object({
      holderIdentity: z.string().nullish(),
      leaseDurationSeconds: z.number().nullish(),
      leaseTransitions: z.number().nullish(),
      renewTime: z.string().nullish(),
    })
    .default({}),
});

/** A holder gave its Lease up. */
export interface Release {
  identity: string;
  seenAt: Instant;
}

/** `release` is the last that a watch saw. The next holder overwrites it within moments, so the copy remembers it. */
export type Lease = z.infer<typeof leaseSchema> & { release?: Release };
type LeaseSpec = Lease['spec'];

/** client-go also cuts the duration to a second. Someone who only clears the holder has not told it to stop. */
export function releaseBetween(before: LeaseSpec, after: LeaseSpec, seenAt: Instant): Release | undefined {
  const identity = before.holderIdentity;
  return identity && !after.holderIdentity && after.leaseDurationSeconds === 1 ? { identity, seenAt } : undefined;
}

const sameSpec = (a: LeaseSpec, b: LeaseSpec) =>
  a.renewTime === b.renewTime &&
  a.holderIdentity === b.holderIdentity &&
  a.leaseTransitions === b.leaseTransitions &&
  a.leaseDurationSeconds === b.leaseDurationSeconds;

/**
 * `renewTime` comes from the holder's wall clock, so its value is never used. Like client-go, this counts a lease from
 * the moment at which it saw the record change.
 */
export class LeaseTimer {
  /** When it last saw the Lease renewed or taken. */
  renewedAt?: Instant;
  /** Who holds the Lease or held it last, even if it has run out. */
  lastHolder?: string;
  #last?: { spec: LeaseSpec; since: Instant; sawRenewal: boolean; askedAt: Instant };
  #release?: { holder: string; seenAt: Instant; retaken?: true };
  readonly #holderPattern: RegExp;

  constructor(holderPattern: RegExp = HOSTNAME_AND_UUID) {
    this.#holderPattern = holderPattern;
  }

  /** Whether, since the last read, this record has run out or has come to where its renewal would be late. */
  runsLow(spec: LeaseSpec, now: Instant): boolean {
    const last = this.#last;
    if (!last || !spec.holderIdentity || !sameSpec(last.spec, spec)) return false;
    const duration = spec.leaseDurationSeconds || Number.POSITIVE_INFINITY;
    const marks = [last.since + duration * (1 - LATE_SHARE), last.since + duration];
    return marks.some((mark) => last.askedAt < mark && mark <= now);
  }

  noteRelease(release: Release | undefined): void {
    if (release && release.seenAt > (this.#release?.seenAt ?? Number.NEGATIVE_INFINITY))
      this.#release = { holder: this.#holderIn(release.identity), seenAt: release.seenAt };
  }

  read(spec: LeaseSpec, sent: Instant, received: Instant): Holding {
    const { holderIdentity: identity, leaseDurationSeconds: duration } = spec;
    if (!this.#last || !sameSpec(this.#last.spec, spec)) {
      if (identity && identity !== this.#last?.spec.holderIdentity) this.lastHolder = this.#holderIn(identity);
      if (identity && this.#last) this.renewedAt = received;
      if (this.#last) this.noteRelease(releaseBetween(this.#last.spec, spec, received));
      const sawRenewal = this.#last !== undefined && received - this.#last.askedAt < (duration ?? 0);
      this.#last = { spec, since: received, sawRenewal, askedAt: sent };
    }
    this.#last.askedAt = sent;

    const term = spec.leaseTransitions ?? undefined;
    const left: Duration | undefined = duration ? duration - Math.max(0, sent - this.#last.since) : undefined;
    const releasedBy = this.#releasedBy(identity ? this.lastHolder : undefined, sent);
    if (!identity || !this.lastHolder || (left !== undefined && left <= 0)) return { holders: [], term, releasedBy };
    return { holders: [this.lastHolder], term, releasedBy, leaseLeft: this.#last.sawRenewal ? left : undefined };
  }

  #releasedBy(holder: string | undefined, now: Instant): string | undefined {
    const release = this.#release;
    if (!release) return undefined;
    if (holder === release.holder && now >= release.seenAt) release.retaken = true;
    return release.retaken || now - release.seenAt > KILL_ALLOWANCE ? undefined : release.holder;
  }

  #holderIn(identity: string): string {
    const start = identity.slice(0, LONGEST_HOLDER);
    return this.#holderPattern.exec(start)?.[1] || start;
  }
}
