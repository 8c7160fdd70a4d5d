export { commitJob, saveSummary } from './commit.js';
export { describeMemory, listMessages } from './describe.js';
export { type Folder, readFolder, readSummary, turnsOf } from './folder.js';
export { attachImages } from './images.js';
export { lessonsFor } from './lessons.js';
export { type Passage, searchPassages } from './search.js';
