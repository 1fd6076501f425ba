// The manual's JavaScript examples, run as they are printed. Each must print what its "prints:"
// comments say.
'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { test } = require('node:test');
const { run } = require('./daemon.js');

// The tests run from a copy, so run.sh names the checkout.
function examples(page) {
  const text = fs.readFileSync(path.join(process.env.TEST_CHECKOUT, page), 'utf8');
  const sources = Array.from(text.matchAll(/^```js\n(.*?)^```$/gms), (match) => match[1]);
  assert.notEqual(sources.length, 0);
  return sources;
}

async function outputOf(source) {
  const words = ['--input-type=module', '-e', source];
  return (await run(process.execPath, words, { timeout: 60000 })).stdout;
}

for (const page of ['docs/node.md', 'client/node/README.md']) {
  test(`the examples of ${page}`, async () => {
    for (const source of examples(page)) {
      const lines = Array.from(source.matchAll(/\/\/ prints: (.*\n)/g), (match) => match[1]);
      assert.equal(await outputOf(source), lines.join(''), source);
    }
  });
}

test('the example of README.md', async () => {
  for (const source of examples('README.md')) {
    assert.equal(await outputOf(source), 'sent to a@example.com\n');
  }
});
