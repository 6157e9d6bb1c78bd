// Leader election as the published library redis-semaphore offers it, with its own default renewal.
import { createServer } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { Redis } from 'ioredis';
import { Mutex } from 'redis-semaphore';

const [port, store, lock] = process.argv.slice(2);
const mutex = new Mutex(new Redis(`redis://${store}`), lock, { lockTimeout: 3000, onLockLost() {} });

createServer((_, response) => {
  response.end(JSON.stringify({ leader: mutex.isAcquired, time_seconds: Date.now() / 1000 }));
}).listen(Number(port), '127.0.0.1');

for (;;) await (mutex.isAcquired ? sleep(50) : mutex.tryAcquire());
