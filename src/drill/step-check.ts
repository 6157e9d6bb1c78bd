import type { Duration } from '../core/time.ts';
import type { MemberStatus } from '../election/model.ts';
import { inherit } from '../systems/access.ts';
import { HttpClient } from '../systems/http/client.ts';
import { dateOf } from '../systems/http/date.ts';
import type { Member } from './member.ts';
import type { Stage } from './stage.ts';

/** Far more than the lag of a Date header, which has whole seconds and comes from a cache. */
const TEST_STEP: Duration = 20;
const DATE_CACHED_FOR: Duration = 2;

/** Whether the clock reading in the member's claims has moved by `step`, and by more than the readings' errors. */
export function claimShowsStep(before: MemberStatus | undefined, after: MemberStatus | undefined, step: Duration) {
  if (before?.clockOffset === undefined || after?.clockOffset === undefined) return false;
  const moved = before.clockOffset - after.clockOffset;
  const error = (before.clockErrorBound ?? 0) + (after.clockErrorBound ?? 0);
  return Math.abs(moved) > error && Math.abs(moved - step) <= error + Math.abs(step) / 10;
}

/**
 * For a member whose claims carry no clock: whether its Date header follows the clock that the drill gives it.
 * Undefined if it sends none. The header is too coarse for a small step, so this makes a large one. Call it only after
 * a trial, with a restart to follow. The member is cut off and the step is forward, so it gains no claim to the lead.
 */
export async function dateFollowsClock(stage: Stage, member: Member): Promise<boolean | undefined> {
  const { election } = stage.setup;
  const endpoint = election.members.find(({ name }) => name === member.name);
  if (!endpoint || !/^https?:/i.test(endpoint.url)) return undefined;
  const client = new HttpClient(inherit(election, endpoint));
  const timeout = setTimeout(() => client.close(), (DATE_CACHED_FOR + election.timeout) * 1000);
  member.proxy.cut();
  member.clock?.set(TEST_STEP);
  try {
    for await (const _ of stage.looks(DATE_CACHED_FOR)) {
      const date = await client.request({}).then(dateOf, () => undefined);
      if (date === undefined) return undefined;
      if (Math.abs(date - stage.clock.wall() - TEST_STEP) < TEST_STEP / 4) return true;
      await stage.wait(DATE_CACHED_FOR / 10);
    }
    return false;
  } finally {
    clearTimeout(timeout);
    client.close();
  }
}
