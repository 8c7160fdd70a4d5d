export { checkSchema, validate } from './check.js';
export { asParameters, portableSchema, withoutIdleNulls } from './portable.js';
