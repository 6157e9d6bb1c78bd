import type { DaemonReport } from '../model/time-source.js';
import type { Duration } from '../time/clock.js';

/** The kernel's maximum error stops here. It also starts here at boot, and returns here at each step. */
const UNSET: Duration = 16;
/** It grows by 500 ppm, so this is over an hour without an update: twice the longest default poll interval. */
const NEGLECTED: Duration = 2.1;

/** Whether anything keeps this clock to a reference. */
export class Discipline {
  #daemon?: boolean | 'lost';
  #maxError?: Duration;
  #kernelWasSet = false;

  /** `measuring` is whether the report gave an offset that is still fresh. */
  observeDaemon({ peers, measurement }: DaemonReport, measuring: boolean): void {
    // chronyd and ntpd go on calling themselves synchronised long after their last server has fallen silent.
    const cutOff = peers.length > 0 && peers.every(({ reach }) => reach === 0);
    this.#daemon = (measuring || measurement === 'spike') && !cutOff;
  }

  loseDaemon(): void {
    if (this.#daemon !== undefined) this.#daemon = 'lost';
  }

  forgetDaemon(): void {
    this.#daemon = undefined;
  }

  observeKernel(maxError: Duration): void {
    // Only a time daemon lowers it, so one that we cannot read is at work.
    if (this.#daemon === 'lost' && maxError < (this.#maxError ?? 0)) this.#daemon = undefined;
    this.#maxError = maxError;
    this.#kernelWasSet ||= maxError < UNSET;
  }

  /** Undefined where no daemon was ever seen: the hypervisor may keep the clock. */
  get synchronised(): boolean | undefined {
    if (this.#daemon !== undefined) return this.#daemon === true;
    return this.#kernelWasSet ? (this.#maxError ?? UNSET) < NEGLECTED : undefined;
  }
}
