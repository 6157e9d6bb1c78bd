import { expect, test } from 'vitest';
import { startDaemon } from '../rig/daemon.ts';
import { fakeClock, libfaketime } from '../rig/faketime.ts';
import { heardBothLead, startHub } from '../rig/hub.ts';
import { startMember } from '../rig/members.ts';
import { prometheus, startPrometheus } from '../rig/prometheus.ts';
import { describeWith } from '../rig/suite.ts';

const ELECTIONS = ['lease', 'clean'];

async function startNode(name, leader, offset) {
  const clock = fakeClock(offset);
  const members = {};
  for (const election of ELECTIONS) members[election] = await startMember(name, leader);
  const elections = ELECTIONS.map((election) => ({
    name: election,
    kind: 'http',
    members: [members[election].config],
  }));
  return { clock, members, daemon: await startDaemon({ host: `host-${name}`, elections }, { env: clock.env }) };
}

describeWith([prometheus, libfaketime], 'an agent on each node and a hub, under a real Prometheus', () => {
  test('pages for the lease incident with its cause, and not for a zero-gap handover, with a wall clock hours wrong', async () => {
    const [a, b] = [await startNode('a', true, 0), await startNode('b', false, -3 * 3600)];
    const hub = await startHub([a.daemon, b.daemon]);
    const server = await startPrometheus({ targets: [a.daemon, b.daemon, hub], interval: '3s' });
    await server.settle(1);

    a.clock.set(-2);
    a.members.clean.reply = { leader: false };
    b.members.clean.reply = { leader: true };
    b.members.lease.reply = { leader: true };
    // About a second, and longer only if a stall would make that too short to prove.
    await heardBothLead([a.daemon, b.daemon], 0.5);
    a.members.lease.reply = { leader: false };

    const description = async () => (await server.firing('MultipleLeaders'))[0]?.annotations.description;
    await expect
      .poll(description)
      .toMatch(
        /^In lease, a and b both led .* It is over.* a has since given way.* Likely cause: a's clock stepped back 2 s/,
      );
    await server.settle(2);
    expect((await server.firing('MultipleLeaders')).map((alert) => alert.labels.election)).toEqual(['lease']);
    const rules = (await server.api('rules')).groups.flatMap((group) => group.rules);
    expect(rules.filter((rule) => rule.lastError)).toEqual([]);
  });
});
