export {
  type AttemptReport,
  connectProvider,
  type Provider,
  type ProviderOptions,
} from './provider.js';
