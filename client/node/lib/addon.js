'use strict';

try {
  module.exports = require('../phased.node');
} catch (cause) {
  const advice = cause.code === 'MODULE_NOT_FOUND'
    ? `its install script has not run. Run: node ${require.resolve('../build.js')}`
    : `${cause.message}. To get libphase, run "make deps all && sudo make install" in a checkout ` +
      'of phased, and then "npm rebuild phased"';
  throw new Error(`cannot load the addon of phased: ${advice}`, { cause });
}
