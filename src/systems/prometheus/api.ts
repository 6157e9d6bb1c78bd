import { ProbeError } from '../../core/probe.ts';
import type { Duration } from '../../core/time.ts';

/** Asks one server for the JSON at a path under its address. */
export type Ask = (path: string) => Promise<unknown>;

export type Labels = Record<string, string>;

export interface Series {
  metric: Labels;
  value: [number, string];
  values: [number, string][];
}

export async function data<T>(ask: Ask, path: string): Promise<T> {
  const reply = (await ask(`api/v1/${path}`)) as { status?: string; data: T };
  if (reply?.status !== 'success') throw new ProbeError('malformed', 'this is no Prometheus; check the address');
  return reply.data;
}

export async function query(ask: Ask, expression: string, time?: number): Promise<Series[]> {
  const parameters = new URLSearchParams({ query: expression, ...(time !== undefined && { time: time.toFixed(3) }) });
  return (await data<{ result: Series[] }>(ask, `query?${parameters}`)).result;
}

export const range = (length: Duration): string => `[${Math.max(1, Math.ceil(length))}s]`;
