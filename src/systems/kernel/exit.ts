import { loadLibc } from './libc.ts';

/** `process.exit` waits for a name lookup in flight, which a silent resolver drags out for many seconds. */
export async function exitAtOnce(code: number): Promise<never> {
  if (process.getActiveResourcesInfo().includes('GetAddrInfoReqWrap'))
    (await loadLibc())?.bind('void _exit(int)')(code);
  process.exit(code);
}
