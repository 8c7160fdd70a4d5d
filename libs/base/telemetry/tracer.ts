// What errand needs of OpenTelemetry. `#base/tracing` implements it, and is loaded only if it is used.

export type SpanAttributes = Record<string, string | number | undefined>;

export interface SpanStart {
  name: string;
  /** The same seed gives the same ids in any process, so a span can outlive the one that began it. */
  seed: string;
  /** A `traceparent`. Without one, the span begins a trace. */
  parent: string | undefined;
  /** The span is a request to another server. */
  isClient?: boolean;
  /** Default: now. */
  at?: string;
}

export interface Span {
  /** Makes whoever gets it a child of this span. */
  traceparent: string;
  /** Sends the span. One that is never ended costs nothing. */
  end(attributes: SpanAttributes, errorType?: string): void;
}

export interface Tracer {
  startSpan(start: SpanStart): Span;
  /** Gives the collector a moment to take the spans that are left. */
  close(): Promise<void>;
}
