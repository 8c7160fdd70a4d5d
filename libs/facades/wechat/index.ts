export { logIn, WeChatLogin } from './login.js';
export { openWeChat } from './transport.js';
