// Compiles the addon against the installed libphase and this Node's own headers.
'use strict';

const { spawnSync } = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');

function stop(message) {
  console.error(`phased: ${message}`);
  process.exit(1);
}

function libphase(...query) {
  const { status, stdout } = spawnSync('pkg-config', [...query, 'phase'], { encoding: 'utf8' });
  if (status !== 0) {
    stop(`pkg-config cannot find libphase. In a checkout of phased, run
    make deps all && sudo make install
After an install with PREFIX=DIR, set PKG_CONFIG_PATH=DIR/lib/pkgconfig.`);
  }
  // It quotes as a shell does, with backslashes.
  return (stdout.match(/(\\.|\S)+/g) ?? []).map((word) => word.replace(/\\(.)/g, '$1'));
}

const flags = libphase('--cflags', '--libs');
const folder = libphase('--variable=libdir').join(' ');
const headers = path.resolve(process.execPath, '../../include/node');
if (!fs.existsSync(path.join(headers, 'node_api.h'))) {
  stop(`Node's headers are not in ${headers}. On Debian, install libnode-dev.`);
}

const sources = fs.readdirSync(path.join(__dirname, 'addon')).filter((name) => name.endsWith('.c'));
const [compiler, ...words] = (process.env.CC || 'cc').trim().split(/\s+/);
const { error, status } = spawnSync(compiler, [
  ...words, '-std=gnu11', '-D_GNU_SOURCE', '-O2', '-shared', '-fPIC', '-fvisibility=hidden',
  '-isystem', headers, '-o', '../phased.node', ...sources, ...flags, `-Wl,-rpath,${folder}`,
], { cwd: path.join(__dirname, 'addon'), stdio: 'inherit' });
if (error) stop(`cannot run the C compiler, ${compiler}: ${error.message}`);
if (status !== 0) stop('cannot compile the addon. Is libphase older than this package?');
