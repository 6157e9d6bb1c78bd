import { z } from 'zod';
import { electionKind } from '../election-kind.ts';
import { MongoConnection } from './client.ts';
import { askHello } from './hello.ts';

export const mongodbElection = electionKind({
  fields: { sharded: z.boolean().default(false) },
  schemes: ['mongodb'],
  interval: 1,
  fenced: true,
  resignsWithin: 60,
  connect(member) {
    // An arbiter has no users, so a login would only add a way to fail.
    const connection = new MongoConnection(member, false);
    // A member that is starting names no set, and is still in its shard.
    let shard: string | undefined;
    return {
      async claim() {
        const { primary, setName, ...rest } = await askHello(connection);
        if (member.sharded) shard = setName ?? shard;
        return { leader: primary, writable: primary, lineage: setName, group: shard, ...rest };
      },
      close: () => connection.close(),
    };
  },
});
