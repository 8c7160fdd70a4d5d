import { McpServer } from '@modelcontextprotocol/server';
import { StdioServerTransport } from '@modelcontextprotocol/server/stdio';

const server = new McpServer({ name: 'echo', version: '1' });
server.registerTool('args', { description: 'Show the arguments.' }, () => ({
  content: [{ type: 'text', text: process.argv.slice(2).join('|') }],
}));
await server.connect(new StdioServerTransport());
