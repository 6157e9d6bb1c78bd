import { isIP } from 'node:net';
import { z } from 'zod';
import type { Duration } from '../../core/time.ts';
import type { Claim } from '../../election/model.ts';
import { hostOf, type Target } from '../access.ts';
import { serverAddress } from '../discovery/address.ts';
import type { ClaimSource } from '../election-kind.ts';
import { HttpClient, type HttpReply, type HttpRequest } from './client.ts';
import { dateOf } from './date.ts';
import { DateHeaderClock } from './member-clock.ts';

export type HttpMember = Target & { lease_margin?: Duration };

/** What it means when a member's reply lacks the series or the field that holds its claim. */
export const absentField = z.enum(['unknown', 'follower']);

/** A cache rounds `Age` down to whole seconds, so the reply can be a second older than it says. */
function ageOf({ headers: { age } }: HttpReply): Duration | undefined {
  if (age === undefined) return undefined;
  return Math.max(0, ...[age].flat().map((text) => Number.parseInt(text, 10) || 0)) + 1;
}

/** The name that a proxy could route by. `localhost` is only another way to write an address. */
function virtualHostOf({ url, tls }: Target): string | undefined {
  const names = [hostOf(url), tls?.server_name ?? ''].map((name) => name.toLowerCase().replace(/\.$/, ''));
  return names.filter((name) => name && name !== 'localhost' && !isIP(name)).join(' ') || undefined;
}

/** What any HTTP reply of this member tells besides its claim: how old it is, and which server gave it. */
export function originReader(member: Target): (reply: HttpReply) => Pick<Claim, 'age' | 'address' | 'virtualHost'> {
  const { protocol, port, pathname, search } = new URL(member.url);
  const place = ` ${protocol}${port}${pathname}${search}`;
  const virtualHost = virtualHostOf(member);
  return (reply) => ({ age: ageOf(reply), address: reply.peer && serverAddress(reply.peer) + place, virtualHost });
}

/** A member whose claim is read from the reply to one request. */
export function httpClaim(member: HttpMember, request: HttpRequest, read: (reply: HttpReply) => Claim): ClaimSource {
  const client = new HttpClient(member);
  const originOf = originReader(member);
  const dateClock = member.lease_margin === undefined ? undefined : new DateHeaderClock();
  function claimIn(reply: HttpReply): Claim {
    const claim = Object.assign(read(reply), originOf(reply));
    if (claim.edges) claim.queuedFor = reply.queuedFor;
    if (dateClock && !claim.clock) {
      claim.clock = dateClock.read(dateOf(reply), performance.now() / 1000);
      claim.clockIsRough = true;
    }
    return claim;
  }
  return { claim: () => client.request(request).then(claimIn), close: () => client.close() };
}
