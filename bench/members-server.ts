import { readFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { claimAt } from '../test/rig/world.ts';
import { monotonic } from './members.ts';

// Just enough HTTP, so that the members take as little as possible of the cores that they share with the daemon.
const [port, file] = process.argv.slice(2);
const script = JSON.parse(readFileSync(file, 'utf8'));
const response = (body) => `HTTP/1.1 200 OK\r\ncontent-length: ${Buffer.byteLength(body)}\r\n\r\n${body}`;

function answer(member) {
  if (member.body) {
    member.bytes ??= Buffer.from(response(member.body));
    return member.bytes;
  }
  const { leader, edges } = claimAt(member.tenures, monotonic(), member.edges ? (at) => at : undefined);
  const tenures = edges?.tenures.map((tenure) => ({
    start_age_seconds: tenure.startAge,
    end_age_seconds: tenure.endAge,
  }));
  return response(JSON.stringify({ leader, uptime_seconds: edges?.uptime, tenures }));
}

createServer({ noDelay: true }, (socket) => {
  socket.on('error', () => socket.destroy());
  socket.on('data', (data) => {
    const request = data.toString('latin1');
    const member = script[request.split(/[ ?]/, 2)[1]];
    const send = (bytes) => socket[/connection: close/i.test(request) ? 'end' : 'write'](bytes);
    if (!member.takesMs) return send(answer(member));
    // The answer is true at some moment of the wait.
    const [least, most] = member.takesMs;
    const [takes, share] = [least + Math.random() * (most - least), Math.random()];
    setTimeout(() => setTimeout(send, takes * (1 - share), answer(member)), takes * share);
  });
}).listen({ port: Number(port), host: '127.0.0.1', backlog: 4096 }, () => console.log('ready'));
