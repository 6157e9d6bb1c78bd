import { malformed, textOf } from './replies.ts';
import type { RedisSession } from './session.ts';

const SLOTS = 16_384;

/** A node's shard, as that node sees it. */
export interface Shard {
  primaryId: string;
  /** Whether the node that was asked is that primary. */
  isPrimary: boolean;
  /** Whether the primary owns the slot, and is not handing it over. */
  owns(slot: number): boolean;
}

/** A line of CLUSTER NODES is: id, address, flags, primary, ping, pong, epoch, link, then the slots. */
export function parseShard(nodes: string): Shard {
  const lines = nodes.split('\n').map((line) => line.trim().split(' '));
  const myself = lines.find(([, , flags]) => flags?.split(',').includes('myself'));
  if (!myself) throw malformed();
  const primaryId = (myself[3] === '-' ? myself[0] : myself[3]) ?? '';
  const owned = new Uint8Array(SLOTS);
  for (const entry of lines.find(([id]) => id === primaryId)?.slice(8) ?? []) {
    const [, first, last = first] = /^(\d+)(?:-(\d+))?$/.exec(entry) ?? [];
    if (first) owned.fill(1, Number(first), Number(last) + 1);
    const [, leaving] = /^\[(\d+)->-/.exec(entry) ?? [];
    if (leaving) owned[Number(leaving)] = 0;
  }
  return { primaryId, isPrimary: primaryId === myself[0], owns: (slot) => owned[slot] === 1 };
}

export const readShard = async ({ send }: RedisSession): Promise<Shard> =>
  parseShard(textOf(await send('CLUSTER', 'NODES')));

/**
 * The slot that a shard is named for, since node ids change in a failover. It is the roundest one in binary, which
 * a resharding changes only a few times. Undefined for a shard with no slots.
 */
export function anchorSlot({ owns }: Shard): number | undefined {
  for (let stride = SLOTS; stride >= 1; stride /= 2) {
    for (let slot = 0; slot < SLOTS; slot += stride) if (owns(slot)) return slot;
  }
  return undefined;
}

/** CRC-16/XMODEM, as the Cluster specification prescribes. */
function slotOf(tag: string): number {
  let crc = 0;
  for (const byte of Buffer.from(tag)) {
    crc ^= byte << 8;
    for (let bit = 0; bit < 8; bit++) crc = ((crc << 1) ^ (crc & 0x8000 ? 0x1021 : 0)) & 0xffff;
  }
  return crc % SLOTS;
}

/** A hash tag that puts a key on this shard. Decimal numbers reach every slot, so the search ends. */
export function hashTagFor(shard: Shard): string | undefined {
  if (anchorSlot(shard) === undefined) return undefined;
  let tag = 0;
  while (!shard.owns(slotOf(String(tag)))) tag++;
  return `{${tag}}`;
}
