'use strict';

const { getSystemErrorName } = require('node:util');
const { ESTALE } = require('node:os').constants.errno;
const { nanoseconds } = require('./values.js');

class PhaseError extends Error {
  constructor(errno, message) {
    super(message);
    this.code = errno === ESTALE ? 'ESTALE' : getSystemErrorName(-errno); // libuv lacks that name
  }
}

class JobFailed extends Error {
  constructor(record, traceback) {
    const cause = record.reason ? `: ${record.reason}` : '';
    super(`job ${record.id} ended as ${record.state}${cause}`);
    Object.assign(this, { id: record.id, state: record.state, reason: record.reason, traceback });
    Object.defineProperty(this, 'record', { value: record });
  }
}

class Permanent extends Error {}

class RetryAfter extends Error {
  constructor(delay, message = 'the handler asked for a later attempt', options = undefined) {
    nanoseconds(delay, 'the delay');
    super(message, options);
    this.delay = delay;
  }
}

module.exports = { PhaseError, JobFailed, Permanent, RetryAfter };
for (const [name, type] of Object.entries(module.exports)) type.prototype.name = name;
