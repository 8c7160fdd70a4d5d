export type { OpenFeed } from './feed.js';
export type { EventFrame, Pass, Passes, PassId } from '#store';
export type { Download } from '#workspace';
export { openDisk } from './disk.js';
export { checkUploadSize } from './files.js';
export type { OpenJob } from './job-reader.js';
export { startTicking } from './schedules/ticks.js';
export { Keyring } from './keyring.js';
export { Service, type ServiceErrand, type ServiceOptions } from './service.js';
