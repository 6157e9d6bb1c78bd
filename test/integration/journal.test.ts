import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { afterEach, expect, test } from 'vitest';
import { startDaemon } from '../rig/daemon.ts';
import { startMember } from '../rig/members.ts';
import { onStop, scratchFolder, stopAll } from '../rig/processes.ts';
import { election, recordsOf } from '../rig/review.ts';
import { describeWith } from '../rig/suite.ts';

describeWith([], "a daemon's journal", () => {
  afterEach(stopAll);

  test('still holds every event that the API has shown, after kill -9 in the middle of a storm', async () => {
    const member = await startMember('a');
    let term = 0;
    const flapping = setInterval(() => {
      member.reply = { leader: true, term: ++term };
    }, 5);
    onStop(() => clearInterval(flapping));
    const config = { elections: Array.from({ length: 10 }, (_, index) => election(`e${index}`, member)) };
    const storage = scratchFolder();
    let shown = [];
    for (let round = 0; round < 4; round++) {
      const daemon = await startDaemon(config, { storage });
      expect((await recordsOf(daemon, 300)).slice(0, shown.length)).toEqual(shown);
      const enough = shown.length + 300;
      while (shown.length < enough) shown = await recordsOf(daemon);
      await daemon.stop('SIGKILL');
    }
    expect(shown.filter(({ event }) => event.type === 'start')).toHaveLength(4);
    expect(shown.every(({ seq }, index) => seq > (shown[index - 1]?.seq ?? 0))).toBe(true);
  });

  test('is refused to a second daemon, even while the first is frozen, and is free once that has stopped', async () => {
    const first = await startDaemon();
    first.signal('SIGSTOP');
    await expect(startDaemon({}, { storage: first.storage })).rejects.toThrow('another skewwatch keeps its journal');
    first.signal('SIGCONT');
    await first.stop('SIGTERM');
    const next = await startDaemon({}, { storage: first.storage });
    const life = async () => (await recordsOf(next)).map(({ event }) => event.type).filter((type) => type !== 'stall');
    await expect.poll(life).toEqual(['start', 'stop', 'start']);
  });

  test('on a disk that hangs from the start costs no metric and no probe, and is logged', async () => {
    const storage = scratchFolder();
    execFileSync('mkfifo', [join(storage, '0000000000000001.jsonl')]);
    const member = await startMember('a', true);
    const named = { ...member, config: { ...member.config, url: member.config.url.replace('127.0.0.1', 'localhost') } };
    const daemon = await startDaemon({ elections: [election('billing', named)] }, { storage });
    expect(daemon.output()).toContain('its disk does not answer');
    const replies = await Promise.all(Array.from({ length: 8 }, () => fetch(`${daemon.url}/api/v1/events`)));
    expect(replies.map(({ status }) => status)).toEqual(Array(8).fill(503));
    // Else a reader that pages back would take the journal to begin here.
    expect((await fetch(`${daemon.url}/api/v1/events?unsaved=true&before=9`)).status).toBe(503);
    const asked = member.requests;
    await expect.poll(() => member.requests).toBeGreaterThan(asked);
    expect(await daemon.value('skewwatch_journal_writable')).toBe(0);
    expect((await fetch(`${daemon.url}/api/v1/feed`)).status).toBe(200);
    expect(await daemon.stop('SIGTERM')).toBe(0);
  });

  test('takes a cap, and refuses one that is no size', async () => {
    await (await startDaemon({}, { args: ['--storage.retention.size=1MB'] })).stop();
    for (const size of ['64', '5GB', '0MB'])
      await expect(startDaemon({}, { args: [`--storage.retention.size=${size}`] })).rejects.toThrow('from 1MB to 4GB');
  });

  test('refuses a bad query in words', async () => {
    const { url } = await startDaemon();
    const refusals = {
      'limit=0': 'limit',
      'limit=5001': 'limit',
      'after=-1': 'after',
      'before=1&before=2': 'before',
      'since=1h': 'expected only',
    };
    for (const [query, words] of Object.entries(refusals)) {
      const reply = await fetch(`${url}/api/v1/events?${query}`);
      expect([reply.status, (await reply.json()).error]).toEqual([400, expect.stringContaining(words)]);
    }
  });
});
