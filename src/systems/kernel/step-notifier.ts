import { closeSync } from 'node:fs';
import { CLOCK, type Libc } from './libc.ts';

/** From sys/timerfd.h. */
const NONBLOCK_AND_CLOEXEC = 0o4000 | 0o2000000;
const ABSTIME_AND_CANCEL_ON_SET = 1 | 2;
/** An itimerspec that does not repeat, and falls due in the year 2242. */
const NEVER = new BigInt64Array([0n, 0n, 2n ** 33n, 0n]);

export interface StepNotifier {
  pause(): void;
  /** Steps during the pause wake the listener once. */
  resume(): void;
  close(): void;
}

/** Calls `wake` whenever the wall clock is set. Undefined where the sandbox refuses timerfds. */
export function notifySteps(libc: Libc, wake: () => void): StepNotifier | undefined {
  const fd: number = libc.bind('int timerfd_create(int, int)')(CLOCK.realtime, NONBLOCK_AND_CLOEXEC);
  if (fd < 0) return undefined;
  const setTime = libc.bind('int timerfd_settime(int, int, void *, void *)');
  // Arming again also clears the cancellation, so the timer is never read.
  const arm = (): number => setTime(fd, ABSTIME_AND_CANCEL_ON_SET, NEVER, null);
  if (arm() !== 0) {
    closeSync(fd);
    return undefined;
  }
  const onReadable = () => {
    arm();
    wake();
  };
  const poll = libc.koffi.node.poll(fd, { readable: true }, onReadable);
  return {
    pause: () => poll.stop(),
    resume: () => poll.start({ readable: true }, onReadable),
    close() {
      poll.close();
      closeSync(fd);
    },
  };
}
