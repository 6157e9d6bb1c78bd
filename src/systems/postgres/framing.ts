import { notThisProtocol } from '../sql/errors.ts';

const HEADER_BYTES = 5;
const ERROR_OR_NOTICE = [...Buffer.from('EN')];

/**
 * Gives a listener that must see a stream's data before pg does. It throws at an error or a notice whose fields do not
 * end, on which pg's parser would loop for ever and freeze the daemon.
 */
export function framingCheck(): (chunk: Buffer) => void {
  let pending: Buffer = Buffer.alloc(0);
  return (chunk) => {
    pending = pending.length > 0 ? Buffer.concat([pending, chunk]) : chunk;
    while (pending.length >= HEADER_BYTES) {
      const end = 1 + pending.readUInt32BE(1);
      if (end < HEADER_BYTES) throw notThisProtocol();
      if (pending.length < end) return;
      if (ERROR_OR_NOTICE.includes(pending.readUInt8(0)) && pending.readUInt16BE(end - 2) !== 0)
        throw notThisProtocol();
      pending = pending.subarray(end);
    }
  };
}
