import { Command, Option } from 'commander';
import { listen, parseListenAddress } from '../web/server.ts';

interface Flags {
  'web.listenAddress': string;
  exit?: boolean;
  repeat?: boolean;
}

/** Not the daemon's port: a Prometheus that scrapes that one would page somebody. */
const ADDRESS = '127.0.0.1:19124';
const NOTICE =
  'This is a demo of a hub with two agents. The hosts and their clocks are simulated; the probes and the proofs are real.';

async function demo(flags: Flags): Promise<void> {
  const address = parseListenAddress(flags['web.listenAddress']);
  const [{ assembleCast }, { Story }, { createApp }, { createLog }] = await Promise.all([
    import('./demo/cast.ts'),
    import('./demo/story.ts'),
    import('../web/app.ts'),
    import('../core/log.ts'),
  ]);
  const cast = await assembleCast();
  const story = new Story(cast);
  const { hub, agents } = cast;
  const app = createApp({ ...hub, status: () => ({ ...hub.status(), notice: `${NOTICE} ${story.progress}` }) });
  // The agents are on the same port, so that a Prometheus can scrape all three.
  for (const [host, agent] of Object.entries(agents)) app.use(`/agents/${host}`, createApp(agent));
  const { url } = await listen(app, address, { log: createLog('error') });
  // As process 1 of a container, it would otherwise ignore these.
  for (const signal of ['SIGTERM', 'SIGINT']) process.once(signal, () => process.exit(0));
  console.log(`${NOTICE}\nThis machine's clock is not touched. Watch it at ${url}/\n`);
  for (;;) {
    const caught = await story.play();
    if (!caught) console.log('\nskewwatch did not see the story as it was told. Was this process held up?');
    console.log(`\nThe story is over.${flags.exit ? '' : ` The timeline stays at ${url}/ until you press Ctrl+C.`}`);
    if (flags.exit) process.exit(caught ? 0 : 1);
    if (!flags.repeat) return;
    await story.rewind();
  }
}

export const demoCommand = new Command('demo')
  .description('Replay a lease incident and a token incident')
  .option('--web.listen-address <host:port>', 'where to serve the page and the metrics', ADDRESS)
  .option('--repeat', 'play the story again every 5 minutes')
  .addOption(new Option('--exit', 'exit when the story is over; with 1 if an incident was missed').conflicts('repeat'))
  .action(demo);
