export { checkSchema, validate } from './check.js';
export { asParameters, portableSchema, dropUnwantedNulls } from './portable.js';
