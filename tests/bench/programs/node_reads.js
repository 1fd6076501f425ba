// Usage: node node_reads.js PATH SIZE AT_ONCE. The same work as phase_reads.c, with fs.readFile.
const assert = require("assert");
const fs = require("fs");

const path = process.argv[2];
const [size, atOnce] = process.argv.slice(3).map(Number);
const payload = Buffer.from("0123456789abcdefghijklmnopqrstuv");

function readFor(milliseconds, then) {
  const began = performance.now();
  let done = 0;

  function check(error, data) {
    assert(!error && data.length === size && payload.equals(data.subarray(-payload.length)));
    if (++done % atOnce !== 0) return;
    const elapsed = performance.now() - began;
    if (elapsed < milliseconds) batch();
    else then((1000 * elapsed) / done);
  }
  function batch() {
    for (let i = 0; i < atOnce; i++) fs.readFile(path, check);
  }
  batch();
}

// The first pass lets the compiler warm up.
readFor(300, () => readFor(300, (us) => console.log(JSON.stringify({ us_each: us }))));
