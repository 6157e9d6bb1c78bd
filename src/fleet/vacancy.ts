import { type GroupEvidence, lastLeaders } from './evidence.ts';
import type { FleetElection } from './model.ts';

// Whether nobody leads, as far as a judge can tell. It remembers members for longer than the rules do.

/** The members that cannot be ruled out as the leader. `allHeard`: each agent in its cluster has answered at some time. */
export function possibleLeaders(
  { members, normallyFree }: FleetElection,
  group: GroupEvidence | undefined,
  allHeard: boolean,
): string[] {
  if (normallyFree) return [];
  const listed = members.flatMap(({ name, claim }) => (!claim || claim.leader ? [name] : []));
  if (!group || members.some(({ claim }) => claim?.leader)) return listed;
  const [last] = lastLeaders(group);
  if (last === undefined || members.some(({ name }) => name === last)) return listed;
  // A daemon that stops watching a member ends its tenure, so this one went out of view together with its agent.
  const agent = group.lastYes.get(last)?.stillOpenIn;
  return agent && (agent.retired || !allHeard) ? [...listed, last] : listed;
}

/** Whether the lead was given up and not taken again, rather than carried out of view. */
export function isVacated(
  { members, expectedMembers, normallyFree, store }: FleetElection,
  group?: GroupEvidence,
): boolean {
  const isListed = (name: string) => members.some((member) => member.name === name);
  const ledLastInView = () => {
    const last = group ? lastLeaders(group) : [];
    return last.length > 0 && last.every(isListed);
  };
  return (
    !normallyFree &&
    members.every(({ claim }) => claim && !claim.leader && !claim.writable) &&
    // A daemon beside one member knows nothing of who took over from it.
    members.filter(({ aliasOf }) => aliasOf === undefined).length >= Math.max(2, expectedMembers) &&
    ledLastInView() &&
    // A store that names nobody pages by itself.
    (!store || (store.holders.length > 0 && store.holders.every(isListed)))
  );
}
