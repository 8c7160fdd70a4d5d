import type { Tool } from '#agent';
import type { Network } from '#sandbox';
import { fetchUrlTool } from './fetch-url.js';
import { httpRequestTool } from './http-request.js';
import { webSearchTool } from './web-search.js';

export interface WebOptions {
  network?: Network;
  /** The operator's SearXNG server, which needs no place on the network's list. */
  searchUrl?: string;
}

/** Only the tools that can work with these options. */
export function webTools({ network, searchUrl }: WebOptions): Tool[] {
  return [
    ...(network?.allow.length ? [httpRequestTool(network), fetchUrlTool(network)] : []),
    ...(searchUrl ? [webSearchTool(searchUrl)] : []),
  ];
}
