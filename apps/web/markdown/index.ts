export { Code } from './code.js';
export { Markdown } from './markdown.js';
