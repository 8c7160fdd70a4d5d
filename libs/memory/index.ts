export { commitTurn, loadConversation } from './folder.js';
