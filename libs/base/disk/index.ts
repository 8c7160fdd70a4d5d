export { type NewFile, replaceFiles } from './durable.js';
export { cacheByFile, fileVersion, statIfThere } from './file-cache.js';
export { hasRoom } from './free-space.js';
export { unlessMissing } from './missing.js';
export { quick, readOwnFile, writeAll } from './quick.js';
export { removeTree } from './remove.js';
export { createDecoder, decodeText, encodingOf } from './text.js';
