import { createServer } from 'node:net';
import { monotonic } from './members.ts';

// Many agents in one small process, each under a path of its own. Every three watch the three members of one election.
const [port, turn] = process.argv.slice(2).map(Number);
const begun = monotonic();

function feed(agent, cursor) {
  const [election, place] = [Math.floor(agent / 3), agent % 3];
  const host = `host-${agent}`;
  const member = `member-${place}`;
  const uptimeAt = (time) => 1000 + agent + time;
  // Each election hands over once in a `turn`, at a moment of its own.
  const phase = ((election * 0.618) % 1) * turn;
  const now = monotonic() - begun;
  const turns = Math.floor((now + phase) / turn);
  const tenureOf = (index) => {
    const [start, end] = [uptimeAt(index * turn - phase), uptimeAt(Math.min(now, (index + 1) * turn - phase))];
    const edges = { start: { lo: start, hi: start + 0.25 }, end: { lo: Math.max(start, end - 0.25), hi: end } };
    return { member, serial: index + 1, run: index + 1, since: edges.start.hi, ...edges, open: index === turns };
  };
  const stamp = (time) => ({ host, epoch: `boot-${agent}`, uptime: uptimeAt(time), wall: 1.8e9 + time });
  const name = `election-${election}`;
  const changedAt = Math.max(0, turns * turn - phase);
  const changed = [turns - 1, turns].filter((index) => index >= 0 && index % 3 === place);
  const records = (uptimeAt(changedAt) > cursor ? changed : []).map((index) => ({
    ...stamp(changedAt),
    event: { type: 'tenure', at: uptimeAt(changedAt), election: name, host, fenced: false, tenure: tenureOf(index) },
  }));
  const leader = turns % 3 === place;
  const status = {
    ...stamp(now),
    clock: {
      offset: 0.0001,
      errorBound: 0.002,
      synchronised: true,
      sources: [{ source: 'chrony', timeDaemon: true, offset: 0.0001, errorBound: 0.002 }],
    },
    elections: [
      {
        name,
        kind: 'http',
        fenced: false,
        expectedMembers: 3,
        normallyFree: false,
        floor: 0.51,
        floorRatio: 1.01,
        members: [{ name: member, host, claim: { leader }, stale: false }],
        tenures: leader ? [tenureOf(turns)] : [],
      },
    ],
    ttl: [],
    probes: [],
  };
  return JSON.stringify({ daemon: host, status, records, more: false, missed: false });
}

createServer({ noDelay: true }, (socket) => {
  socket.on('error', () => socket.destroy());
  socket.on('data', (data) => {
    const [, agent, cursor = 0] = /^GET \/(\d+)\S*?(?:uptime=([\d.]+))? /.exec(data.toString('latin1'));
    const body = feed(Number(agent), Number(cursor));
    socket.write(`HTTP/1.1 200 OK\r\ncontent-length: ${body.length}\r\n\r\n${body}`);
  });
}).listen({ port, host: '127.0.0.1', backlog: 8192 }, () => console.log('ready'));
