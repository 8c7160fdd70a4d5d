import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Message } from '#agent';
import { type NewFile, unlessMissing } from '#base/disk';
import { sha256 } from './files.js';

const STORED_NAME = /^images\/[\da-f]{64}\.(png|jpeg|gif|webp)$/;
const DATA_URL = /^data:image\/(png|jpeg|gif|webp);base64,/;

/** Replaces each image by the name of a file, which `files` gets by that name. */
export function detachImages(messages: Message[], files: Map<string, Buffer>): Message[] {
  return messages.map((message) => {
    if (message.role === 'assistant' || !message.images) return message;
    const images = message.images.flatMap((url) => {
      const [prefix, type] = DATA_URL.exec(url) ?? [];
      if (prefix === undefined) return STORED_NAME.test(url) ? url : [];
      const bytes = Buffer.from(url.slice(prefix.length), 'base64');
      const name = `images/${sha256(bytes)}.${type}`;
      files.set(name, bytes);
      return name;
    });
    return { ...message, images };
  });
}

export function imageFiles(folder: string, files: Map<string, Buffer>): NewFile[] {
  return [...files].map(([name, content]) => ({ path: join(folder, name), content }));
}

/** An image whose file is gone is left out. */
export function attachImages(folder: string, messages: Message[]): Promise<Message[]> {
  const load = async (name: string): Promise<string[]> => {
    const type = STORED_NAME.exec(name)?.[1];
    const bytes = type && (await unlessMissing(readFile(join(folder, name))));
    return bytes ? [`data:image/${type};base64,${bytes.toString('base64')}`] : [];
  };
  return Promise.all(
    messages.map(async (message) =>
      message.role === 'assistant' || !message.images
        ? message
        : { ...message, images: (await Promise.all(message.images.map(load))).flat() },
    ),
  );
}
