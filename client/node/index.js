'use strict';

const { Client, Job } = require('./lib/client.js');
const { JobFailed, Permanent, PhaseError, RetryAfter } = require('./lib/errors.js');
const { Queue } = require('./lib/queue.js');
const { Worker } = require('./lib/worker.js');

// In this form Node finds the names for `import` too, so both kinds of module share one copy.
module.exports = { Client, Job, JobFailed, Permanent, PhaseError, Queue, RetryAfter, Worker };
