'use strict';

const RULES = `array-callback-return consistent-return constructor-super eqeqeq no-const-assign
  no-dupe-class-members no-dupe-keys no-empty no-fallthrough no-promise-executor-return no-redeclare
  no-this-before-super no-throw-literal no-undef no-unreachable no-unsafe-finally
  no-unsafe-optional-chaining no-unused-private-class-members no-unused-vars no-var prefer-const`;
const GLOBALS = `AbortController AbortSignal Buffer DOMException TextDecoder __dirname clearInterval
  console process setInterval`;

const table = (words, value) => Object.fromEntries(words.split(/\s+/).map((word) => [word, value]));

module.exports = [
  { languageOptions: { globals: table(GLOBALS, 'readonly') }, rules: table(RULES, 'error') },
  { files: ['**/*.js'], languageOptions: { sourceType: 'commonjs' } },
];
