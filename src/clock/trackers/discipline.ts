import type { Duration } from '../../core/time.ts';
import type { DaemonReport } from '../model.ts';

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
    // Time daemons go on calling themselves synchronised long after their last server has fallen silent.
    const cutOff = peers.length > 0 && peers.every(({ reach }) => reach === 0);
    // A daemon may pass over seven samples in eight, so an old update is no neglect while it has a server selected.
    const following = typeof measurement === 'object' && peers.some(({ state }) => state === 'selected');
    this.#daemon = (measuring || following || measurement === 'spike') && !cutOff;
  }

  loseDaemon(): void {
    if (typeof this.#daemon !== 'boolean') return;
    this.#daemon = 'lost';
    // We may not yet have read its last update of the kernel, which would then look like another daemon at work.
    this.#maxError = undefined;
  }

  forgetDaemon(): void {
    this.#daemon = undefined;
  }

  observeKernel(maxError: Duration): void {
    // Only a time daemon lowers the maximum error, so one is running though we cannot read it.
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
