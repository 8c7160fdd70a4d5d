export { type NewFile, replaceFiles } from './durable.js';
export { cacheByFile, fileVersion, statIfThere } from './file-cache.js';
export { hasRoom, readOwnFile, removeTree, unlessMissing, writeAll } from './files.js';
export { createDecoder, decodeText } from './text.js';
