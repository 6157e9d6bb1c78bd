// Process 1 of the emulated guest. It takes orders from test/rig/guest.ts on the serial port, and it sets clocks.
import { execSync, spawn } from 'node:child_process';
import { openSync, readFileSync } from 'node:fs';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import koffi from 'koffi';

const read = (path) => readFileSync(path, 'utf8');
const inGuest =
  process.pid === 1 &&
  read('/proc/cmdline').includes('skewwatch.test_guest') &&
  read('/sys/class/dmi/id/sys_vendor').startsWith('QEMU');
if (!inGuest) throw new Error('This program sets the clock, so it runs only in the test guest.');

const libc = koffi.load(null);
const adjtimex = libc.func('int adjtimex(void *)');
const getTime = libc.func('int clock_gettime(int, void *)');

/** struct timex, as 64-bit words. */
const WORD = { modes: 0, maxError: 3, status: 5, constant: 6, seconds: 9, nanoseconds: 10, tick: 11 };
const ADJ_SETOFFSET_NANO = 0x2100;

function adjust(fields) {
  const timex = new BigInt64Array(26);
  for (const [name, value] of Object.entries(fields)) timex[WORD[name]] = BigInt(value);
  if (adjtimex(timex) < 0) throw new Error(`adjtimex: errno ${koffi.errno()}`);
}

function step(size) {
  const seconds = Math.floor(size);
  adjust({ modes: ADJ_SETOFFSET_NANO, seconds, nanoseconds: Math.round((size - seconds) * 1e9) });
}

function nanoseconds(clock) {
  const time = new BigInt64Array(2);
  getTime(clock, time);
  return time[0] * 1_000_000_000n + time[1];
}

/** One clock minus another, from the sharpest of many readings. */
function difference(minuend, subtrahend) {
  const readings = Array.from({ length: 200 }, () => {
    const [before, value, after] = [subtrahend, minuend, subtrahend].map(nanoseconds);
    return { width: Number(after - before), value: value - (before + after) / 2n };
  });
  return String(readings.sort((a, b) => a.width - b.width)[0].value);
}

const orders = {
  adjust,
  run: (command) => execSync(command, { encoding: 'utf8', stdio: 'pipe' }),
  spawn({ command, log, ...options }) {
    const output = openSync(log, 'a');
    return spawn(command[0], command.slice(1), { ...options, stdio: ['ignore', output, output] }).pid;
  },
  /** The emulator can be starved for any time, so the gap lasts until the watcher has gone back to sleep. */
  async steps({ sizes, watcher }) {
    for (const size of sizes) {
      step(size);
      do await sleep(20);
      while (watcher && read(`/proc/${watcher}/stat`).split(' ')[2] !== 'S');
    }
  },
  storm({ count, size }) {
    for (let done = 0; done < count; done++) step(size);
  },
  clocks: () => ({ wall: Date.now() / 1000, stepped: difference(5, 6), slewed: difference(1, 4) }),
};

const answer = (message) => console.log(`\n@@${JSON.stringify(message)}`);
answer({ id: 0 });
for await (const line of createInterface({ input: process.stdin, terminal: false })) {
  const { id, order, argument } = JSON.parse(line);
  try {
    answer({ id, value: await orders[order](argument) });
  } catch (error) {
    answer({ id, error: error.message });
  }
}
