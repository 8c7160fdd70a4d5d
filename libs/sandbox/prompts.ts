// Every text that the sandbox adds to a command's output.

export const SPAWNER_DIED = 'the process that runs commands died; the outcome is unknown';

export const droppedBytesNote = (count: number): string => `\n[… ${count} bytes dropped …]\n`;

export const refusedHostNote = (reason: string): string => `\n[network: ${reason}]`;
