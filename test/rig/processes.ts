import { spawn } from 'node:child_process';
import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { chmodSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';

const cleanups = [];

/** Registers work for `stopAll`, which runs it in reverse order. */
export const onStop = (cleanup) => cleanups.push(cleanup);

export async function stopAll() {
  for (const cleanup of cleanups.splice(0).reverse()) await cleanup();
}

export function scratchFolder() {
  const folder = mkdtempSync(join(tmpdir(), 'skewwatch-'));
  // Some servers drop root before they read their files.
  chmodSync(folder, 0o755);
  onStop(() => rmSync(folder, { recursive: true, force: true, maxRetries: 5 }));
  return folder;
}

export function scratchFile(name, content) {
  const path = join(scratchFolder(), name);
  writeFileSync(path, content);
  return path;
}

const portsGiven = new Set();

/** The server, or undefined if the address is taken. */
const tryToListen = (address) =>
  new Promise((resolve) => {
    const server = createServer().once('error', () => resolve(undefined));
    server.listen(address, () => resolve(server.unref()));
  });

/**
 * Keeps the port from the test files that run beside this one, while its server starts or is down. The claim is an
 * abstract socket, which only Linux has: like the port it belongs to one network namespace, and it ends with this process.
 */
const claim = (port) => process.platform !== 'linux' || tryToListen({ path: `\0skewwatch-test-port-${port}` });

/** A free loopback port below the range that the kernel gives to outgoing connections. No other test is given it. */
export async function freePort() {
  for (;;) {
    const port = randomInt(20_000, 32_000);
    if (portsGiven.has(port)) continue;
    portsGiven.add(port);
    const server = (await claim(port)) && (await tryToListen({ port, host: '127.0.0.1' }));
    if (!server) continue;
    await once(server.close(), 'close');
    return port;
  }
}

/** Starts a program in a process group of its own. `stopAll` kills the group. */
export function start(command, args, { env = {}, ...options } = {}) {
  const child = spawn(command, args, { env: { ...process.env, ...env }, detached: true, ...options });
  let output = '';
  for (const stream of [child.stdout, child.stderr]) {
    stream?.on('data', (chunk) => {
      output = (output + chunk).slice(-1_000_000);
    });
  }
  const exited = once(child, 'close').then(([code, signal]) => code ?? signal);
  const running = () => child.exitCode === null && child.signalCode === null;
  const handle = {
    pid: child.pid,
    child,
    exited,
    running,
    output: () => output,
    signal: (signal) => running() && process.kill(-child.pid, signal),
    async stop(signal = 'SIGKILL') {
      if (running()) {
        const gone = once(child, 'exit');
        handle.signal(signal);
        await gone;
      }
      return child.exitCode ?? child.signalCode;
    },
    /** Waits for a condition, and fails at once with the program's output if the program ends first. */
    async until(condition, timeout = 120_000) {
      const result = await until(() => (running() ? condition() : true), timeout).catch((error) => {
        throw new Error(`${command}: ${error.message}\n${output.slice(-4000)}`);
      });
      if (!running()) throw new Error(`${command} ended early:\n${output.slice(-4000)}`);
      return result;
    },
  };
  onStop(() => handle.stop());
  return handle;
}

/** Polls until the condition gives a truthy value, and returns that. A throw counts as "not yet". */
export async function until(condition, timeout = 120_000) {
  const deadline = performance.now() + timeout;
  for (;;) {
    let failure;
    try {
      const result = await condition();
      if (result) return result;
    } catch (error) {
      failure = error;
    }
    if (performance.now() > deadline)
      throw new Error(`timed out waiting for ${condition}${failure ? `: ${failure}` : ''}`);
    await sleep(50);
  }
}

/** Listens on a free loopback port until `stopAll`, and returns the port. */
export async function listen(server, port = 0) {
  const sockets = new Set();
  server.on('connection', (socket) => {
    sockets.add(socket);
    socket.once('close', () => sockets.delete(socket));
  });
  await once(server.listen(port, '127.0.0.1'), 'listening');
  onStop(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  return server.address().port;
}
