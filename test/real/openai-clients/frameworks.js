// The Agents SDK, the AI SDK and LangChain, as their users would write them.
import { deepEqual, match } from 'node:assert/strict';
import { openai } from '@ai-sdk/openai';
import { ChatOpenAI } from '@langchain/openai';
import * as agents from '@openai/agents';
import * as ai from 'ai';
import { z } from 'zod';

const City = z.object({ city: z.string() });
const Count = z.object({ n: z.number() });
const description = 'Tells the weather.';
const COLD = /It is cold\.$/;

let passed = 0;
async function story(name, tell) {
  await tell().then(
    () => passed++,
    (error) => console.error(name, error),
  );
}

agents.setTracingDisabled(true);
const agent = (more) => new agents.Agent({ name: 'main', model: 'default', ...more });
const weather = agents.tool({
  name: 'weather',
  description,
  parameters: City,
  execute: () => 'cold',
});

await story('Agents SDK: a function', async () => {
  match((await agents.run(agent({ tools: [weather] }), 'Weather?')).finalOutput, COLD);
});
await story('Agents SDK: a stream', async () => {
  const run = await agents.run(agent({ tools: [weather] }), 'Weather?', { stream: true });
  match((await run.toTextStream({ compatibleWithNodeStreams: true }).toArray()).join(''), COLD);
});
await story('Agents SDK: an approval', async () => {
  const server = { serverLabel: 'errand', serverUrl: 'http://unused.invalid' };
  const careful = agent({
    tools: [agents.hostedMcpTool({ ...server, requireApproval: 'always' })],
    modelSettings: { providerData: { errand: { approvals: { sh: 'ask' } } } },
  });
  const { state, interruptions } = await agents.run(careful, 'Run it.');
  state.approve(interruptions[0]);
  deepEqual((await agents.run(careful, state)).finalOutput, 'Done.');
});
await story('Agents SDK: a schema', async () => {
  deepEqual((await agents.run(agent({ outputType: Count }), 'Count.')).finalOutput, { n: 2 });
});
await story('Agents SDK: a handoff', async () => {
  const expert = agent({ name: 'expert', instructions: 'You are the expert.' });
  const { lastAgent, finalOutput } = await agents.run(agent({ handoffs: [expert] }), 'Hand off.');
  deepEqual([lastAgent.name, finalOutput], ['expert', 'Done.']);
});

for (const model of [openai.responses('default'), openai.chat('default')]) {
  const tools = { weather: ai.tool({ description, inputSchema: City, execute: () => 'cold' }) };
  const request = { model, tools, stopWhen: ai.stepCountIs(3) };
  await story(`AI SDK, ${model.provider}: a function and a later turn`, async () => {
    const messages = [{ role: 'user', content: 'Weather?' }];
    const { text, response } = await ai.generateText({ ...request, messages });
    match(text, COLD);
    messages.push(...response.messages, { role: 'user', content: 'Again?' });
    match((await ai.generateText({ ...request, messages })).text, COLD);
  });
  await story(`AI SDK, ${model.provider}: a stream`, async () => {
    match(await ai.streamText({ ...request, prompt: 'Weather?' }).text, COLD);
  });
  await story(`AI SDK, ${model.provider}: a schema`, async () => {
    const output = ai.Output.object({ schema: Count });
    deepEqual((await ai.generateText({ model, output, prompt: 'Count.' })).output, { n: 2 });
  });
}

for (const useResponsesApi of [true, false]) {
  const model = new ChatOpenAI({ model: 'default', useResponsesApi });
  await story(`LangChain, ${useResponsesApi}: a function and a stream`, async () => {
    const bound = model.bindTools([{ name: 'weather', description, schema: City }]);
    const question = { role: 'user', content: 'Weather?' };
    const reply = await bound.invoke([question]);
    const answer = { role: 'tool', tool_call_id: reply.tool_calls[0].id, content: 'cold' };
    let text = '';
    for await (const chunk of await bound.stream([question, reply, answer])) text += chunk.text;
    match(text, COLD);
  });
  await story(`LangChain, ${useResponsesApi}: a schema`, async () => {
    deepEqual(await model.withStructuredOutput(Count).invoke('Count.'), { n: 2 });
  });
}

console.log(`${passed} passed`);
