// All that this facade writes for the model.

export const CANNOT_ASK = 'Nobody can approve this call, because this client cannot be asked.';

/** What agent.cpp's bots send for a picture that has no caption. */
export const NO_CAPTION = '[IMAGE]';

export function fromChannel(channel: string, text: string): string {
  return `Messages received from ${channel}:${text}`;
}
