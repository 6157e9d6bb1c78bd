import { expect, test } from 'vitest';
import { History } from '../../src/browser/history.ts';
import { pageOf } from '../../src/journal/segments.ts';

/** The events API over a journal that the test adds to. */
function journalOf(size) {
  const records = [];
  const add = (amount, boot = 0) => {
    for (let left = amount; left > 0; left--)
      records.push({ seq: records.length + 1, uptime: boot + records.length, event: { type: 'stall' } });
  };
  add(size);
  const history = new History(async (path) => {
    const { unsaved: _, grave, ...numbers } = Object.fromEntries(new URLSearchParams(path.split('?')[1]));
    const query = Object.fromEntries(Object.entries(numbers).map(([key, value]) => [key, Number(value)]));
    const { entries, more } = pageOf(grave ? [] : records, { limit: 1, ...query });
    return { records: entries, more };
  });
  return { records, add, history };
}

test('the page gets to the start of a journal that grows by several pages between its readings', async () => {
  const { records, add, history } = journalOf(30_000);
  for (let reading = 0; reading < 3; reading++) {
    add(12_000);
    history.wantOlder();
    await history.read();
  }
  expect([history.hasOlder, history.records.length]).toEqual([false, records.length]);
});

test('it starts afresh when another journal answers', async () => {
  const { records, add, history } = journalOf(10);
  await history.read();
  records.length = 0;
  add(20, 1000);
  await history.read();
  expect(history.records).toEqual(records);
});

test('it drops routine exchanges, but keeps those around a freeze of the hub', async () => {
  const { records, history } = journalOf(0);
  for (let seq = 1; seq <= 100; seq++) {
    const sent = 2 * seq + (seq % 3) * 0.05 - (seq > 50 ? 1 : 0);
    const exchange = { epoch: 'agent', uptime: 2 * seq, sent, received: sent + 0.01 };
    records.push({ seq, uptime: sent, epoch: 'hub', event: { type: 'exchange', agent: 'a', exchange } });
  }
  await history.read();
  const kept = history.records.map(({ event }) => event.exchange.uptime / 2);
  expect(kept).toEqual(expect.arrayContaining([50, 51]));
  expect(kept.length).toBeLessThan(20);
});
