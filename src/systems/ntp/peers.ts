import type { Peer } from '../../clock/model.ts';
import { ProbeError, type Reason } from '../../core/probe.ts';
import { MOST_PEERS } from './limits.ts';

/** The daemon answered, but with something that cannot be read, or it has just dropped that server. */
const ABOUT_ONE_PEER: Reason[] = ['malformed', 'status', 'not_found'];

/** Asks a time daemon about each of its servers in turn. One that cannot be read is left out, so the offset is still read. */
export async function readPeers<T>(entries: readonly T[], read: (entry: T) => Promise<Peer | undefined>) {
  const peers: Peer[] = [];
  let incomplete = false;
  for (const entry of entries.slice(0, MOST_PEERS)) {
    try {
      const peer = await read(entry);
      if (peer) peers.push(peer);
    } catch (error) {
      if (!(error instanceof ProbeError && ABOUT_ONE_PEER.includes(error.reason))) throw error;
      incomplete = true;
    }
  }
  // A list of silent servers means that the daemon is cut off. The one that was left out may be the one that answers.
  return incomplete && peers.every(({ reach }) => reach === 0) ? [] : peers;
}
