// Stands in for your database. It grants one lease of 3 s, and is always right about who holds it.
import { createServer } from 'node:http';

const [port = 18080] = process.argv.slice(2);
let lease = { until: 0 };

createServer(({ url: holder }, response) => {
  const granted = holder === lease.holder || performance.now() >= lease.until;
  if (granted) lease = { holder, until: performance.now() + 3000 };
  response.writeHead(granted ? 200 : 409).end();
}).listen(Number(port), '127.0.0.1');
