import { isDeepStrictEqual } from 'node:util';
import type { Context } from '../core/context.ts';
import { limits } from '../core/limits.ts';
import { ProbeError } from '../core/probe.ts';
import type { ProbeHandle } from '../core/scheduler.ts';
import { syncByName } from '../core/sync.ts';
import type { Duration, Timed } from '../core/time.ts';
import type { AgentStatus } from '../daemon/model.ts';
import type { FeedReply } from '../journal/model.ts';
import { expectStatus, HttpClient, type HttpReply, jsonOf } from '../systems/http/client.ts';
import { askNodeExporter, readNodeClock } from '../systems/prometheus/node-exporter.ts';
import { type AgentTarget, agentFinders, listedAgents } from './agent-sources.ts';
import type { AgentSource } from './config.ts';
import { inCluster } from './evidence.ts';
import { readFeedReply } from './feed-reply.ts';
import { Follower } from './follower.ts';
import { agentKey } from './journal-reader.ts';
import type { Judge } from './judge.ts';
import { NodeExporterFeed } from './node-exporter-feed.ts';

/** An agent that watches no member has no edges to place, and is asked this many times less often. */
const IDLE_FACTOR = 5;
/** The first questions are spread so that no more than this many connections open in a second. */
const CONNECTIONS_A_SECOND = 2000;
const ITSELF = 'this hub';

interface Followed {
  agent: AgentTarget;
  follower: Follower;
  probe: ProbeHandle;
  /** The process that answers at its address. */
  daemon?: string;
  sameAs?: string;
  failing: boolean;
}

function askFeed(client: HttpClient, { cursor }: Follower): Promise<HttpReply> {
  const query = cursor ? `?${new URLSearchParams({ epoch: cursor.epoch, uptime: String(cursor.uptime) })}` : '';
  return client.request({ path: `/api/v1/feed${query}`, maxBytes: limits.largeReplyBytes });
}

/** This is done after the exchange has been timed, so that it does not widen the bracket. */
function feedOf(reply: HttpReply): FeedReply {
  if (reply.status === 404)
    throw new ProbeError(
      'too_old',
      'it is no skewwatch, or one too old for a hub to follow; check the address, or upgrade it',
    );
  return readFeedReply(jsonOf(expectStatus(reply)));
}

/** Finds a hub's agents, and keeps asking each for what is new. */
export class Hub {
  readonly #followed = new Map<string, Followed>();
  /** Who reads each process, so that one under two addresses is read once. */
  readonly #readers = new Map<string, Followed>();
  #sources: readonly AgentSource[] = [];
  #finders: ProbeHandle[] = [];
  /** What each finder last found. It stands while the finder fails, and through a reload until it has answered. */
  #found = new Map<string, AgentTarget[]>();
  readonly #context: Context;
  readonly #judge: Judge;
  readonly #ownId: string;
  readonly #onNews: () => void;

  constructor(context: Context, judge: Judge, ownId: string, onNews: () => void) {
    this.#context = context;
    this.#judge = judge;
    this.#ownId = ownId;
    this.#onNews = onNews;
  }

  /** Within this time every agent that watches a member has been asked once more. */
  get round(): Duration {
    return Math.max(0, ...this.#sources.map(({ interval }) => interval));
  }

  configure(sources: readonly AgentSource[]): void {
    if (isDeepStrictEqual(sources, this.#sources)) return;
    this.#sources = sources;
    for (const finder of this.#finders) finder.stop();
    const before = this.#found;
    this.#found = new Map();
    this.#finders = sources.flatMap((source, index) =>
      agentFinders(source).map((finder) => {
        const target = `agents/${sources.length > 1 ? `${index}/` : ''}${finder.key}`;
        this.#found.set(target, before.get(target) ?? []);
        return this.#context.scheduler.add({
          probe: 'discovery',
          target,
          interval: finder.interval,
          timeout: Math.max(source.timeout, 20),
          ask: () => finder.list(),
          abort: () => finder.close(),
          onAnswer: ({ value }) => {
            if (value.length > limits.agents)
              throw new ProbeError(
                'too_large',
                `discovery found more than ${limits.agents} agents; give each cluster a hub`,
              );
            this.#found.set(target, value);
            this.#sync();
          },
        });
      }),
    );
    this.#sync();
  }

  status(): AgentStatus[] {
    const now = this.#context.clock.now();
    return [...this.#followed.values()].map((each) => {
      const status = each.follower.status(now, 2 * this.#interval(each) + each.agent.timeout);
      const { name, cluster } = status;
      return each.sameAs
        ? { name, cluster, fresh: !each.failing, sameAs: each.sameAs }
        : { ...status, fresh: status.fresh && !each.failing, isHub: each.daemon === this.#ownId || undefined };
    });
  }

  #interval({ agent, follower, daemon, failing }: Omit<Followed, 'probe'>): Duration {
    const isIdle = daemon !== undefined && !failing && !follower.watchesMembers && !agent.nodeExporter;
    return isIdle ? IDLE_FACTOR * agent.interval : agent.interval;
  }

  #sync(): void {
    // Of two with one address the later wins, so a listed agent keeps its login.
    const agents = [...[...this.#found.values()].flat(), ...this.#sources.flatMap(listedAgents)];
    const wanted = agents.map((agent) => ({ name: agentKey(agent.name, agent.cluster), agent }));
    let started = 0;
    syncByName(this.#followed, wanted, {
      keep: (each, { agent }) => isDeepStrictEqual(each.agent, agent),
      start: ({ agent }) => this.#follow(agent, started++ / CONNECTIONS_A_SECOND),
      stop: (each) => {
        each.probe.stop();
        each.follower.retire(this.#context.clock.now());
        this.#release(each);
      },
    });
  }

  #release(followed: Followed): void {
    if (this.#readers.get(followed.daemon ?? '') === followed) this.#readers.delete(followed.daemon ?? '');
  }

  #follow(agent: AgentTarget, delay: Duration): Followed {
    const { scheduler, emit, clock } = this.#context;
    const client = new HttpClient(agent.target);
    const follower = new Follower(agent.name, agent.cluster, this.#judge, emit);
    follower.resume();
    const node = agent.nodeExporter && new NodeExporterFeed(agent.nodeExporter.host, agent.interval + agent.timeout);
    const read = (answer: Timed<HttpReply>) =>
      node ? node.reply({ ...answer, value: readNodeClock(answer.value) }) : feedOf(answer.value);
    const followed: Followed = {
      agent,
      follower,
      failing: false,
      probe: scheduler.add({
        probe: 'agent',
        target: inCluster(agent.name, agent.cluster),
        quiet: true,
        delay,
        interval: () => Math.min(follower.asksAgainIn, this.#interval(followed)),
        timeout: agent.timeout,
        ask: () => (node ? askNodeExporter(client) : askFeed(client, follower)),
        abort: () => client.close(),
        onAnswer: (answer) =>
          this.#take(followed, { ...answer, sent: answer.sent + (answer.value.queuedFor ?? 0), value: read(answer) }),
        onFailure: () => {
          followed.failing = true;
          follower.miss(clock.now());
          this.#release(followed);
        },
      }),
    };
    return followed;
  }

  #take(followed: Followed, answer: Timed<FeedReply>): void {
    const { daemon, more, records } = answer.value;
    const isFirst = followed.daemon !== daemon;
    if (isFirst) this.#release(followed);
    Object.assign(followed, { daemon, failing: false });
    // The hub has its own events at first hand. But those carry no cluster, so under one it follows itself like any agent.
    const reader =
      daemon === this.#ownId && !followed.agent.cluster ? undefined : this.#readers.getOrInsert(daemon, followed);
    followed.sameAs = reader === followed ? undefined : (reader?.agent.name ?? ITSELF);
    if (followed.sameAs) {
      followed.follower.retire(answer.received);
      return;
    }
    followed.follower.take(answer);
    // The first exchange had to open the connection, so it is too slow to place an edge well.
    if ((more && records.length > 0) || isFirst) followed.probe.runSoon();
    this.#onNews();
  }
}
