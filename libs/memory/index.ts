export { commitJob, saveSummary } from './commit.js';
export { describeMemory, listMessages } from './describe.js';
export { eraseMemory, setMemoryAside } from './erase.js';
export { type MemoryFolder, readFolder, readSummary, startingCut, readTurns } from './folder.js';
export { findLessons } from './lessons.js';
export { attachImages } from './messages.js';
export { type Passage, searchPassages } from './search.js';
export { seedConversation, seedMemory } from './seed.js';
export { weighConversation } from './weigh.js';
