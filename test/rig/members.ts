import { createServer } from 'node:http';
import { listen } from './processes.ts';

/** A member of kind `http` whose reply the test sets. */
export async function startMember(name, leader = false) {
  const member = { reply: { leader }, requests: 0, config: { name, url: '' } };
  const server = createServer((_, response) => {
    member.requests++;
    response.end(JSON.stringify(member.reply));
  });
  member.config.url = `http://127.0.0.1:${await listen(server)}/leader`;
  return member;
}
