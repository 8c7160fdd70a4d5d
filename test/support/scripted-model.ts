// The scripted model as tests use it: it refuses whatever the strictest real server would.
import { sendJson } from '#base/http';
import { type Script as AnyScript, type ScriptedModel, serveScript } from '#scripted-model';
import { ChatRequest } from './chat-request.js';

export { inOrder, countReplies, type Turn } from '#scripted-model';
export { ChatRequest };

export type Script = AnyScript<ChatRequest>;

/** With `contextTokens`, usage is counted and longer prompts are refused. The window is not listed. */
export function startScriptedModel(
  script: Script,
  { contextTokens, models }: { contextTokens?: number; models?: object[] } = {},
): Promise<ScriptedModel> {
  const limited = contextTokens ? withWindow(script, contextTokens) : script;
  return serveScript(ChatRequest, limited, models);
}

function withWindow(script: Script, contextTokens: number): Script {
  return async (request, stream) => {
    // Images are free.
    const texts = request.messages.map((message) => ({ ...message, images: undefined }));
    const input = countTokens(JSON.stringify([texts, request.tools]));
    if (input > contextTokens) {
      return sendJson(stream.response, 400, { error: describeOverflow(input, contextTokens) });
    }
    const turn = await script(request, stream);
    if (!turn) return undefined;
    const { text = '', calls = [] } = turn;
    return { ...turn, tokens: { input, output: countTokens(text + JSON.stringify(calls)) } };
  };
}

function countTokens(text: string): number {
  return Math.ceil(text.length / 4);
}

/** The error has the form that llama.cpp gives it. */
function describeOverflow(promptTokens: number, contextTokens: number): object {
  return {
    code: 400,
    type: 'exceed_context_size_error',
    message: `request (${promptTokens} tokens) exceeds the available context size (${contextTokens} tokens)`,
    n_prompt_tokens: promptTokens,
    n_ctx: contextTokens,
  };
}
