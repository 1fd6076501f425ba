// Gives the test file that requires it a daemon of its own, which the package starts.
'use strict';

const { execFile, spawnSync } = require('node:child_process');
const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');
const { promisify } = require('node:util');

const folder = fs.mkdtempSync(path.join(os.tmpdir(), 'phased-node-'));
process.env.PHASE_STATE_DIR = path.join(folder, 'state');
process.on('exit', () => {
  spawnSync('phasectl', ['shutdown']);
  fs.rmSync(folder, { recursive: true });
});

const run = promisify(execFile);
const phasectl = async (...words) => (await run('phasectl', words)).stdout;
const node = (source, env) =>
  run(process.execPath, ['-e', source], { env: { ...process.env, ...env }, timeout: 30000 });

/** A promise with its own `resolve`. */
function latch() {
  let resolve;
  const promise = new Promise((given) => { resolve = given; });
  return Object.assign(promise, { resolve });
}

module.exports = { folder, latch, node, phasectl, run };
