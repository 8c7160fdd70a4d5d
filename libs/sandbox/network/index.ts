export { admit, connectionProblem, HostRefusedError, type Network, targetOf } from './admit.js';
export { fetchUnguarded, guardedFetch, type GuardedRequest } from './fetch.js';
export { type Proxy, startProxy } from './proxy.js';
