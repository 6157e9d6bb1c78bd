import { formatDuration } from '../core/duration.ts';
import type { Duration } from '../core/time.ts';
import { some } from '../findings/words.ts';
import type { Member } from './member.ts';
import { DrillStopped } from './model.ts';
import { type Look, type Stage, seenAs } from './stage.ts';

/** A dead holder's lease must run out first, and a clock that was ahead may have made that lease longer. */
const LEASES_TO_ELECT = 5;
/** After this long, the user is told what a start is waiting for. */
const SLOW: Duration = 5;

const names = (members: readonly Member[]) => some(members.map(({ name }) => name));

function throwIfEnded({ members }: Stage): void {
  const ended = members.find(({ isRunning }) => !isRunning);
  if (!ended) return;
  const cause = ended.proxy.failure ? `the store could not be reached (${ended.proxy.failure})` : undefined;
  throw new DrillStopped(
    `${ended.name} ${ended.ending} with no fault applied; ${cause ?? 'see what it printed with --show-output'}`,
  );
}

function whyNotReady(member: Member, look: Look): string | undefined {
  const { name, proxy } = member;
  const seen = seenAs(look, member);
  if (proxy.failure) return `${name} cannot reach the store (${proxy.failure}); check drill.store`;
  if (!seen) return `the election has no member named ${name}`;
  if (seen.aliasOf) return `${name} and ${seen.aliasOf} are one server; check their URLs`;
  if (!seen.claim) {
    const failure = look.status.probes.find(({ of }) => of?.member === name)?.failure;
    return `${name} gives no answer${failure ? `: ${failure.message}` : ''}`;
  }
  if (proxy.lastTraffic === undefined) return `${name} has sent nothing to {store}, so it cannot be cut off`;
  return undefined;
}

async function awaitReady(stage: Stage, onSlow: (why: string) => void): Promise<void> {
  const { start_timeout } = stage.setup.drill;
  let slowAt = stage.clock.now() + SLOW;
  let why: string | undefined;
  for await (const look of stage.looks(start_timeout)) {
    throwIfEnded(stage);
    why = stage.members.map((member) => whyNotReady(member, look)).find(Boolean);
    if (!why) return;
    if (look.now < slowAt) continue;
    slowAt = look.now + 3 * SLOW;
    onSlow(why);
  }
  throw new DrillStopped(`after ${formatDuration(start_timeout)} (drill.start_timeout), ${why}`);
}

async function awaitOneLeader(stage: Stage, patience: Duration): Promise<Member> {
  let leaders: Member[] = [];
  for await (const look of stage.looks(patience)) {
    throwIfEnded(stage);
    leaders = look.leaders;
    const [leader, another] = leaders;
    if (leader && !another && stage.members.every((member) => seenAs(look, member)?.claim)) return leader;
  }
  const who = leaders.length > 1 ? `${names(leaders)} all claimed the lead` : 'no member led';
  throw new DrillStopped(`${who} after ${formatDuration(patience)} with no fault applied`);
}

/** Waits until every member answers and just one leads. `extra` is how much longer than usual that may take. */
export async function settle(stage: Stage, onSlow: (why: string) => void, extra: Duration = 0): Promise<Member> {
  const patience = LEASES_TO_ELECT * stage.setup.drill.lease + extra;
  await awaitReady(stage, onSlow);
  await awaitOneLeader(stage, patience);
  await stage.resetFloor();
  return awaitOneLeader(stage, patience);
}

/** The run with no fault: `leader` must keep the lead, alone, for `length`. */
export async function expectSteady(stage: Stage, leader: Member, length: Duration): Promise<void> {
  for await (const { leaders } of stage.looks(length)) {
    throwIfEnded(stage);
    const others = leaders.filter((member) => member !== leader);
    if (others.length === 0 && leaders.length === 1) continue;
    const change =
      others.length > 0 ? `${names(others)} claimed the lead after ${leader.name}` : `${leader.name} lost the lead`;
    throw new DrillStopped(`there is no steady leader: ${change}, with no fault applied`);
  }
}
