export { connectionProblem, HostRefusedError, type Network } from './admit.js';
export { fetchUnguarded, guardedFetch, type GuardedRequest } from './fetch.js';
export { type Proxy, startProxy } from './proxy.js';
export { proxyVariables } from './variables.js';
