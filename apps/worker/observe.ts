import type { LogEntry, RunState } from '#agent';
import type { AttemptReport } from '#models';
import type { Metrics } from '#telemetry';

export interface Observer {
  onEntry: (entry: LogEntry, state: RunState) => void;
  onAttempt: (report: AttemptReport) => void;
}

/** Turns what runs do into metrics. Callers name models and models name tools, so only known names are labels. */
export function observeRuns(metrics: Metrics, defaultModel: () => string | undefined): Observer {
  const modelLabel = (name: string | undefined): string =>
    name && name === defaultModel() ? name : 'other';
  return {
    onEntry(entry, { start }) {
      if (entry.type === 'model.replied') {
        const model = modelLabel(start?.model);
        metrics.tokens.inc({ model, direction: 'input' }, entry.data.usage.input_tokens);
        metrics.tokens.inc({ model, direction: 'output' }, entry.data.usage.output_tokens);
      } else if (entry.type === 'tool.ended') {
        const { name, status, duration_ms } = entry.data;
        const isKnown = start?.tools.some((tool) => tool.name === name);
        metrics.toolCalls.inc({ tool: isKnown ? name : 'unknown', status });
        metrics.toolDuration.observe(duration_ms / 1000);
      }
    },
    onAttempt({ model, outcome, firstTokenSeconds }) {
      metrics.modelRequests.inc({ model: modelLabel(model), outcome });
      if (firstTokenSeconds !== undefined) metrics.modelFirstToken.observe(firstTokenSeconds);
    },
  };
}
