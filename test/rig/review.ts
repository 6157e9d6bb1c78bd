import { skewwatch, startDaemon } from './daemon.ts';
import { startMember } from './members.ts';
import { until } from './processes.ts';

/** Every record that a daemon's API shows, read a page at a time. */
export async function recordsOf({ url }, limit = 1000) {
  const records = [];
  for (let more = true; more;) {
    const page = await (await fetch(`${url}/api/v1/events?limit=${limit}&after=${records.at(-1)?.seq ?? 0}`)).json();
    records.push(...page.records);
    more = page.more;
  }
  return records;
}

export async function reportAsJson(args, options = {}) {
  const { code, stdout, output } = await skewwatch(['report', '--format=json', ...args], options);
  if (code !== 0) throw new Error(output);
  return { ...JSON.parse(stdout), output };
}

export const election = (name, ...members) => ({
  name,
  kind: 'http',
  interval: '20ms',
  members: members.map(({ config }) => config),
});

/** A member of `billing`, with a daemon of its own. */
export async function startAgent(name, options = {}, config = {}) {
  const member = await startMember(name);
  const daemon = await startDaemon(
    { ...config, host: `node-${name}`, elections: [election('billing', member)] },
    options,
  );
  return { ...daemon, member };
}

/** Waits until each member has been asked `times` more, and the last answer has been taken. */
export function probed(members, times = 3) {
  const enough = members.map(({ requests }) => requests + times);
  return until(() => members.every(({ requests }, index) => requests >= enough[index]));
}

/** Has `stale` lead, then both, then `successor` alone. Returns the true length of the overlap. */
export async function playOverlap(stale, successor, probes = 40) {
  const both = [stale, successor];
  stale.reply = { leader: true, term: 1 };
  await probed(both);
  successor.reply = { leader: true, term: 2 };
  const began = performance.now();
  await probed(both, probes);
  stale.reply = { leader: false };
  const length = (performance.now() - began) / 1000;
  await probed(both);
  return length;
}
