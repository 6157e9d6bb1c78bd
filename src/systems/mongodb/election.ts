import { z } from 'zod';
import { electionKind } from '../election-kind.js';
import { MongoConnection } from './client.js';
import { askHello } from './hello.js';

export const mongodbElection = electionKind({
  fields: { sharded: z.boolean().default(false) },
  schemes: ['mongodb'],
  interval: 1,
  fenced: true,
  connect(member) {
    // An arbiter has no users, so a login would only add a way to fail.
    const connection = new MongoConnection(member, false);
    return {
      async claim() {
        const { primary, setName, ...rest } = await askHello(connection);
        return { leader: primary, writable: primary, group: member.sharded ? setName : undefined, ...rest };
      },
      close: () => connection.close(),
    };
  },
});
