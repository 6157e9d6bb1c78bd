import { setTimeout as sleep } from 'node:timers/promises';
import { Command, Option } from 'commander';
import { loadConfig } from '../config/load.ts';
import { createLog, LOG_FORMATS, LOG_LEVELS } from '../core/log.ts';
import { version } from '../daemon/process.ts';
import { keepHeapInProportion, limitBacktracking, optimiseOnceBusy, stopOptimising } from '../daemon/v8-tuning.ts';
import { DEFAULT_SIZE, defaultFolder, parseSize } from '../journal/settings.ts';
import { exitAtOnce } from '../systems/kernel/exit.ts';
import { checkWebConfig, DEFAULT_LISTEN_ADDRESS, listen, parseExternalUrl, parseListenAddress } from '../web/server.ts';

interface Flags {
  'config.file'?: string;
  'config.check'?: boolean;
  'web.listenAddress': string;
  'web.config.file'?: string;
  'web.externalUrl'?: string;
  'storage.path'?: string;
  'storage.retention.size': string;
  'log.level': (typeof LOG_LEVELS)[number];
  'log.format': (typeof LOG_FORMATS)[number];
}

/** A hung disk or collector must not hold up the exit. */
const SHUTDOWN_MS = 800;

async function serve(flags: Flags): Promise<void> {
  stopOptimising();
  limitBacktracking();
  keepHeapInProportion();
  const load = () => loadConfig(flags['config.file'], { apart: !flags['config.check'] });
  // Unheard, a SIGHUP during the start would end the process.
  let reloadWanted = false;
  let reload = () => {
    reloadWanted = true;
  };
  process.on('SIGHUP', () => reload());
  const config = await load();
  const address = parseListenAddress(flags['web.listenAddress']);
  // Compose and Helm pass an empty value for an address that is not set.
  const externalUrl = flags['web.externalUrl'] ? parseExternalUrl(flags['web.externalUrl']) : undefined;
  const storageBytes = parseSize(flags['storage.retention.size']);
  const webConfigFile = flags['web.config.file'];
  if (webConfigFile !== undefined) await checkWebConfig(webConfigFile);
  if (flags['config.check']) return console.log('The config is valid.');

  const [{ startDaemon }, { systemClock }, { createListener }, { startOtlp }] = await Promise.all([
    import('../daemon/daemon.ts'),
    import('../systems/kernel/clock.ts'),
    import('../web/app.ts'),
    import('../metrics/otlp/index.ts'),
  ]);
  const log = createLog(flags['log.level'], flags['log.format']);
  const clock = await systemClock();
  const daemon = await startDaemon(config, {
    clock,
    log,
    externalUrl,
    storage: flags['storage.path'] ?? defaultFolder(address.port),
    storageBytes,
  });
  const otlp = await startOtlp({ collect: daemon.collect, clock, host: config.host, port: address.port, version, log });
  const server = await listen(createListener(daemon), address, { configFile: webConfigFile, externalUrl, log });

  async function shutDown() {
    server.close();
    // OTLP takes its last reading as it stops, so it goes first.
    await Promise.race([Promise.all([otlp?.stop(), daemon.stop()]), sleep(SHUTDOWN_MS)]);
    await exitAtOnce(0);
  }
  process.once('SIGTERM', shutDown).once('SIGINT', shutDown);
  reload = () => void daemon.reload(load);
  if (reloadWanted) reload();
  optimiseOnceBusy();
  log.info({ version, host: config.host }, `listening on ${server.url}`);
}

export const serveCommand = new Command('serve')
  .description('Run the daemon (the default)')
  .option('--config.file <path>', 'what to watch; with none, only the local clock')
  .option('--config.check', 'check the config and exit')
  .option('--web.listen-address <host:port>', 'where to serve', DEFAULT_LISTEN_ADDRESS)
  .option('--web.external-url <url>', 'where people reach this daemon, for the links in alerts')
  .option('--web.config.file <path>', 'TLS and basic auth, in the Prometheus exporter-toolkit format')
  .option('--storage.path <folder>', "the journal's folder (default: ~/.local/state/skewwatch/<port>)")
  .option('--storage.retention.size <size>', 'how much of the disk the journal may take', DEFAULT_SIZE)
  .addOption(new Option('--log.level <level>', 'the least severe level to log').choices(LOG_LEVELS).default('info'))
  .addOption(new Option('--log.format <format>', 'the format of log lines').choices(LOG_FORMATS).default('logfmt'))
  .action(serve);
