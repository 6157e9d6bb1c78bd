const MiB = 1024 * 1024;

/** Input past one of these is refused at once. docs/configuration.md states them. */
export const limits = {
  configBytes: 8 * MiB,
  /** A YAML file with its aliases written out. Each key and value counts for 32 bytes besides its text. */
  expandedYamlBytes: 64 * MiB,
  members: 20_000,
  agents: 20_000,
  replyBytes: 1 * MiB,
  /** A member's own exposition, or a list of pods. */
  largeReplyBytes: 32 * MiB,
  concurrentRequests: 64,
} as const;
