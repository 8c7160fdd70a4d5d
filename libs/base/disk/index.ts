export { type NewFile, replaceFiles } from './durable.js';
export { hasRoom } from './free-space.js';
export { unlessMissing } from './missing.js';
export { quick, readOwnFile, writeAll } from './quick.js';
export { removeTree } from './remove.js';
export { decodeText, encodingOf } from './text.js';
