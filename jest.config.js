const shared = {
  testEnvironment: '<rootDir>/test/environment.js',
  extensionsToTreatAsEsm: ['.ts'],
  transform: {
    '\\.ts$': [
      '@swc/jest',
      {
        // Inline maps would make each module three times as long.
        sourceMaps: true,
        jsc: {
          target: 'es2023',
          parser: { syntax: 'typescript', decorators: true },
          transform: { legacyDecorator: true, decoratorMetadata: true },
        },
      },
    ],
  },
  moduleNameMapper: {
    '^#(api|worker)$': '<rootDir>/apps/$1/index.ts',
    '^#([a-z-]+|base/[a-z]+|facades/[a-z-]+|models/schema|service/worker)$':
      '<rootDir>/libs/$1/index.ts',
    // zod would load its messages in every language for each test file.
    '^\\.\\./locales/index\\.js$': '<rootDir>/node_modules/zod/v4/locales/en.js',
    '^(\\.{1,2}/.*)\\.js$': '$1',
  },
  roots: ['<rootDir>/apps', '<rootDir>/libs', '<rootDir>/test'],
  globalSetup: '<rootDir>/test/install-programs.js',
};

export default {
  testTimeout: 90_000,
  // The tests of whole processes mostly wait, so it takes five to keep two cores busy.
  maxWorkers: 5,
  // Node never frees a test file's modules, and a large worker is slow to start processes.
  workerIdleMemoryLimit: '500MB',
  testSequencer: '<rootDir>/test/sequencer.js',
  projects: [
    { ...shared, displayName: 'unit', testMatch: ['<rootDir>/(apps|libs)/**/*.test.ts'] },
    { ...shared, displayName: 'process', testMatch: ['<rootDir>/test/*.test.ts'] },
    { ...shared, displayName: 'chaos', testMatch: ['<rootDir>/test/chaos/*.test.ts'] },
    { ...shared, displayName: 'real', testMatch: ['<rootDir>/test/real/*.test.ts'] },
  ],
};
