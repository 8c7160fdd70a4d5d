import vm from 'node:vm';
import { TestEnvironment } from 'jest-environment-node';

/**
 * Jest's environment for Node, on an ordinary global object. Jest's own is a proxy behind an
 * interceptor, so each use of `Object` or `Map` leaves compiled code, and a test file's imports take
 * half as long again. Jest has no setting for the way it makes a context.
 */
export default class PlainGlobals extends TestEnvironment {
  constructor(config, context) {
    const { createContext } = vm;
    vm.createContext = () => createContext(vm.constants.DONT_CONTEXTIFY);
    try {
      super(config, context);
    } finally {
      vm.createContext = createContext;
    }
  }
}
