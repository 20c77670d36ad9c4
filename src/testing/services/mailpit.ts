import { expectListening, freePort, LOOPBACK } from './ports.js';
import { ensureProgram } from './programs.js';
import { type Service, type ServiceOptions, startService } from './service.js';

interface MailpitOptions extends ServiceOptions {
  /** Used if it is free, like `port`, which is the SMTP port. */
  uiPort?: number;
}

interface LocalMailpit extends Service {
  /** The SMTP server. */
  url: string;
  port: number;
  /** The web UI, with its API under /api/v1. */
  uiUrl: string;
}

export function startMailpit(options: MailpitOptions = {}): Promise<LocalMailpit> {
  return startService('Mailpit', options.dataDir, async (folder) => {
    const command = await ensureProgram('mailpit');
    const port = await freePort(options.port);
    const uiPort = await freePort(options.uiPort);
    return {
      command,
      args: [
        ...['--smtp', `${LOOPBACK}:${port}`, '--listen', `${LOOPBACK}:${uiPort}`, '--database', 'mailpit.db'],
        // By default it deletes all but the newest 500 mails.
        ...['--max', '0'],
      ],
      // As variables, which an older Mailpit ignores where it would refuse the flags.
      options: { cwd: folder, env: { MP_DISABLE_VERSION_CHECK: 'true', MP_SMTP_DISABLE_RDNS: 'true' } },
      probe: () => Promise.all([expectListening(port), expectListening(uiPort)]),
      details: { url: `smtp://${LOOPBACK}:${port}`, port, uiUrl: `http://${LOOPBACK}:${uiPort}` },
    };
  });
}
