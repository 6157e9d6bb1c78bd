import { loadLibc } from './libc.ts';

const ON_THREAD_POOL = /^(?:GetAddrInfoReq|FSReq|CloseReq)/;

/** `process.exit` waits for every call on the thread pool. A silent resolver drags that out, and a hung disk for good. */
export async function exitAtOnce(code: number): Promise<never> {
  if (process.getActiveResourcesInfo().some((name) => ON_THREAD_POOL.test(name)))
    (await loadLibc())?.bind('void _exit(int)')(code);
  process.exit(code);
}
