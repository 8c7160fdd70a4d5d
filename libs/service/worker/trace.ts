// A job's spans, by OpenTelemetry's conventions for generative AI. Those are not stable yet, so all
// of their names are in this file. No span holds a prompt, an argument or an output.
import { type LogEntry, type Model, OutageError, OverflowError } from '#agent';
import type { Span, SpanAttributes, Tracer } from '#base/telemetry';
import type { Settings } from '#config';
import { findApi, resolveModel } from '#models';
import type { Job, Usage } from '#protocol';
import type { ClaimedJob } from '#store';

export interface JobTrace {
  /** The same model, with a span for each call. */
  traceModel(model: Model, settings: () => Settings): Model;
  /** The `traceparent` for whatever works on this tool call. */
  traceCall: (callId: string) => string;
  /** Sends the job's own span. */
  end(job: Job): void;
}

/**
 * Traces one claim of a job. The job's span and its calls' are sent by whichever process sees their
 * end, and their ids come from the job's id, so every process agrees on them.
 */
export function traceJob(tracer: Tracer, { claim, record, input, log }: ClaimedJob): JobTrace {
  const jobSpan = tracer.startSpan({
    name: `invoke_agent ${input.agent}`,
    seed: claim.job,
    parent: input.traceparent,
    at: record.created_at,
  });
  const parent = jobSpan.traceparent;
  const common = { 'gen_ai.conversation.id': record.session_name, 'errand.job.id': claim.job };
  const startCall = (callId: string, name = '', at?: string): Span =>
    tracer.startSpan({
      name: `execute_tool ${name}`,
      seed: `${claim.job} call ${callId}`,
      parent,
      at,
    });
  let modelCalls = 0;

  log.beforeEntry = ({ type, data }: LogEntry) => {
    if (type !== 'tool.ended') return;
    const { call_id: id, status, details } = data;
    // A name that the model made up could hold anything that it has read.
    const name = log.state.tools.some((tool) => tool.name === data.name) ? data.name : 'unknown';
    const { startedAt } = log.state.openCalls.find(({ call }) => call.id === id) ?? {};
    startCall(id, name, startedAt).end(
      {
        ...common,
        'gen_ai.operation.name': 'execute_tool',
        'gen_ai.tool.name': name,
        'gen_ai.tool.call.id': id,
      },
      status === 'ok' ? undefined : (details?.fault ?? status),
    );
  };

  return {
    traceCall: (callId) => startCall(callId).traceparent,
    traceModel: (model, settings) => ({
      ...model,
      async reply(request, listener, signal) {
        const span = tracer.startSpan({
          name: `chat ${request.model}`,
          seed: `${claim.owner} model ${++modelCalls}`,
          parent,
          isClient: true,
        });
        const describe = (answering: string): SpanAttributes => ({
          ...common,
          ...describeProvider(settings(), answering),
          'gen_ai.operation.name': 'chat',
          'gen_ai.request.model': request.model,
        });
        try {
          const { traceparent } = span;
          const reply = await model.reply({ ...request, traceparent }, listener, signal);
          span.end({
            ...describe(reply.model),
            ...describeUsage(reply.usage),
            'gen_ai.response.model': reply.model,
          });
          return reply;
        } catch (error) {
          span.end(describe(request.model), signal.aborted ? 'interrupted' : nameFailure(error));
          throw error;
        }
      },
    }),
    end: ({ agent, key, status, usage, error }) =>
      jobSpan.end(
        {
          ...common,
          ...describeUsage(usage),
          'gen_ai.operation.name': 'invoke_agent',
          'gen_ai.agent.name': agent,
          'errand.key': key,
          'errand.job.status': status,
        },
        error?.code,
      ),
  };
}

/** The conventions name a provider by the protocol that it speaks, and its address tells the rest. */
function describeProvider(settings: Settings, model: string): SpanAttributes {
  const provider = settings.providers[resolveModel(settings, model).provider];
  if (!provider) return {};
  return {
    'gen_ai.provider.name': findApi(provider) === 'anthropic' ? 'anthropic' : 'openai',
    'server.address': new URL(provider.url).hostname,
  };
}

function describeUsage(usage: Usage): SpanAttributes {
  return {
    'gen_ai.usage.input_tokens': usage.input_tokens,
    'gen_ai.usage.output_tokens': usage.output_tokens,
    'gen_ai.usage.cache_read.input_tokens': usage.cached_input_tokens,
  };
}

function nameFailure(error: unknown): string {
  if (error instanceof OutageError) return 'model_unavailable';
  return error instanceof OverflowError ? 'context_overflow' : 'model_error';
}
