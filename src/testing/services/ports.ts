import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { connect, createServer } from 'node:net';

export const LOOPBACK = '127.0.0.1';

// Below the range of outgoing connections, so that none takes a service's port while it restarts.
const FIRST_PORT = 12_000;
const LAST_PORT = 32_000;

/** The first of the preferred ports that is free on loopback, otherwise another one that is. */
export async function freePort(...preferred: (number | undefined)[]): Promise<number> {
  for (const port of preferred) if (port && (await isFree(port))) return port;
  let port = randomInt(FIRST_PORT, LAST_PORT);
  while (!(await isFree(port))) port = randomInt(FIRST_PORT, LAST_PORT);
  return port;
}

async function isFree(port: number): Promise<boolean> {
  const server = createServer();
  try {
    await once(server.listen(port, LOOPBACK), 'listening');
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    if (code === 'EADDRINUSE' || code === 'EACCES') return false;
    throw error;
  }
  await once(server.close(), 'close');
  return true;
}

/** Resolves if something accepts connections on this port, and rejects if not. */
export async function expectListening(port: number, host = LOOPBACK): Promise<void> {
  const socket = connect(port, host);
  await once(socket, 'connect');
  socket.destroy();
}
