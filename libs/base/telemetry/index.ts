export { CONDITIONS } from './conditions.js';
export { createLogger, type Logger } from './logger.js';
export { createMetrics, type Metrics } from './metrics.js';
export { createProbeServer } from './probes.js';
export type { Span, SpanAttributes, Tracer } from './tracer.js';
