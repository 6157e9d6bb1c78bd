import type { Document } from 'mongodb';
import type { ClockReading } from '../../clock/model.ts';
import { ProbeError } from '../../core/probe.ts';
import { name } from '../fields.ts';
import type { MongoConnection } from './client.ts';

export interface Hello {
  primary: boolean;
  /** Absent on a standalone server, and on one that is in no set yet. */
  setName?: string;
  /** Only a primary tells it. */
  term?: number;
  /** New with each start of the process. */
  identity?: string;
  /** The oplog time of the last write, in Unix seconds. */
  position?: number;
  clock?: ClockReading;
}

/** An election id is 0x7fffffff, then the term in eight bytes. */
function termOf(reply: Document): number | undefined {
  const hex = /^7fffffff([\da-f]{16})$/.exec(String(reply.electionId))?.[1];
  return hex === undefined ? undefined : Number.parseInt(hex, 16);
}

/** What a server says about itself. It needs no login. */
export async function askHello(connection: MongoConnection): Promise<Hello> {
  const reply = await connection.command('admin', { hello: 1 });
  if (reply.msg === 'isdbgrid') throw new ProbeError('not_member', "this is a mongos router; list the shards' members");
  if (typeof reply.isWritablePrimary !== 'boolean')
    throw new ProbeError('malformed', "the reply is not MongoDB's; check the port");
  return {
    primary: reply.isWritablePrimary,
    setName: name.safeParse(reply.setName).data,
    term: termOf(reply),
    identity: reply.topologyVersion?.processId?.toString(),
    position: reply.lastWrite?.opTime?.ts?.t,
    clock: reply.localTime instanceof Date ? { wall: reply.localTime.getTime() / 1000, grain: 1e-3 } : undefined,
  };
}
