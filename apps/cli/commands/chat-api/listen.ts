import { createServer, type RequestListener } from 'node:http';
import { errorCode, errorMessage } from '#base';
import { closeServer, listen } from '#base/http';
import { onCleanup } from '../../lifecycle.js';

/** Gives the port. `localhost` is both loopback addresses, since clients differ in which they try. */
export async function listenLocally(
  handler: RequestListener,
  host: string,
  port: number,
): Promise<number> {
  async function bind(address: string, wanted: number): Promise<number> {
    const server = createServer(handler);
    const bound = await listen(server, address, wanted);
    onCleanup(() => closeServer(server));
    return bound.port;
  }
  try {
    if (host.toLowerCase() !== 'localhost') return await bind(host.replace(/^\[|\]$/g, ''), port);
    const bound = await bind('127.0.0.1', port);
    return await bind('::1', bound).catch((error: unknown) => {
      // Any other failure means that the machine has no IPv6.
      if (errorCode(error) === 'EADDRINUSE') throw error;
      return bound;
    });
  } catch (error) {
    throw new Error(`${errorMessage(error)}. Choose another --port or --host.`, { cause: error });
  }
}
