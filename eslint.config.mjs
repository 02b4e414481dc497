import js from '@eslint/js';

export default [
  js.configs.recommended,
  {
    // The page's names are checked by tsc, which knows the browser's globals.
    rules: { 'no-undef': 'off', eqeqeq: 'error', 'no-multi-assign': 'error', 'no-shadow': 'error', 'prefer-const': 'error' },
  },
];
