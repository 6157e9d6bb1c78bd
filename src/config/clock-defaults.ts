/** Kept apart from the schema, so that a daemon with no config file does not load the parser. */
export const defaultClockConfig = () => ({ daemon: 'auto', ntp_servers: [] as string[] });
