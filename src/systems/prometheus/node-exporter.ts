import { ProbeError } from '../../core/probe.ts';
import { expectStatus, type HttpClient, type HttpReply, textOf } from '../http/client.ts';

/** The series of node_exporter that tell of its host's clock. */
export const nodeMetrics = {
  time: 'node_time_seconds',
  /** The wall clock minus the uptime, in whole seconds. Within one boot, only a step changes it. */
  bootTime: 'node_boot_time_seconds',
  uname: 'node_uname_info',
  synchronised: 'node_timex_sync_status',
} as const;

export interface NodeClock {
  wall: number;
  bootTime: number;
  /** The kernel's name for the host. */
  host: string;
}

/** These collectors are quick. A full scrape is too slow to tell when the clock was read. */
const COLLECTORS = new URLSearchParams(['time', 'stat', 'uname'].map((name) => ['collect[]', name]));

export const askNodeExporter = (client: HttpClient): Promise<HttpReply> =>
  client.request({ path: `/metrics?${COLLECTORS}`, headers: { accept: 'text/plain;version=0.0.4' } });

export function readNodeClock(reply: HttpReply): NodeClock {
  // It answers 400 if one of the collectors is off.
  const text = reply.status === 400 ? '' : textOf(expectStatus(reply));
  const numberOf = (name: string) => Number(new RegExp(`^${name} (\\S+)`, 'm').exec(text)?.[1]);
  const [wall, bootTime] = [numberOf(nodeMetrics.time), numberOf(nodeMetrics.bootTime)];
  const host = new RegExp(`^${nodeMetrics.uname}\\{.*?\\bnodename="([^"\\\\]{1,253})"`, 'm').exec(text)?.[1];
  if (!Number.isFinite(wall + bootTime) || !host)
    throw new ProbeError(
      'malformed',
      'it is no node_exporter on Linux, or its time, stat or uname collector is off; check the address and its flags',
    );
  return { wall, bootTime, host };
}
