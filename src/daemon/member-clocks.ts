import type { Members } from '../clock/remote-watch.ts';
import type { Config } from '../config/schema.ts';
import type { ElectionStatus } from '../election/model.ts';
import type { TtlStatus } from '../ttl/model.ts';

/** The host in the URL of each member that the config lists, by the names of its group and itself. */
function listedHosts({ elections, ttl }: Config): Map<string, string | undefined> {
  return new Map(
    [...elections, ...ttl].flatMap((group) =>
      group.members.map(({ name, url }) => [`${group.name}\n${name}`, URL.parse(url)?.hostname] as const),
    ),
  );
}

/** Gives the clock's watcher what it needs of elections and TTL stores, which it may not import. */
export function memberClocks(config: () => Config, groups: () => (ElectionStatus | TtlStatus)[]): Members {
  const hosts = new WeakMap<Config, ReturnType<typeof listedHosts>>();
  function hostOf(group: string, member: string): string {
    const listed = hosts.getOrInsertComputed(config(), listedHosts);
    // A shard is watched as `<election>/<shard>`, and a discovered member is named by its address.
    const host = listed.get(`${group}\n${member}`) ?? listed.get(`${group.replace(/\/[^/]*$/, '')}\n${member}`);
    return host || member.replace(/:\d+$/, '');
  }
  return {
    hostOf,
    clocks: () =>
      groups().flatMap((group) =>
        group.members.flatMap(({ name, host, clockOffset: offset, clockErrorBound: error }) =>
          offset === undefined || error === undefined ? [] : { host: host ?? hostOf(group.name, name), offset, error },
        ),
      ),
  };
}
