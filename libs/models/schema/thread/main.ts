export { default } from '../thread.js';
