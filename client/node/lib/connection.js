// One handle of libphase, with a promise for each of its jobs.
'use strict';

const addon = require('./addon.js');
const { PhaseError } = require('./errors.js');
const { nanoseconds, optionWords } = require('./values.js');

const PATIENCE = 60e9; // for the next daemon, in nanoseconds

class Connection {
  #handle = null;
  #error = null;
  #early = []; // jobs from before the handle was open
  #jobs = new Map();
  #keepsAlive = true;

  /** A patience of 0 has no end. `delivered` and `revoked` are for a worker. */
  constructor(patience, delivered = () => {}, revoked = () => {}) {
    addon.open(
      patience,
      (handle) => this.#opened(handle),
      (id, errno, message, job, part, data, details) => {
        this.#jobs.get(id)?.each({ job, part, data, details });
      },
      (id, errno, message, job, part, data, details, changed) => {
        const error = errno ? new PhaseError(errno, message) : null;
        this.#ended(id, error, { job, data, details, changed });
      },
      delivered,
      revoked,
      (errno, message) => this.#broke(new PhaseError(errno, message)),
    );
  }

  get broken() {
    return this.#error !== null;
  }

  /**
   * `job.begin(handle)` calls the addon and returns the id. `job.each(event)` then gets the events
   * of a job that has several, and `job.end(error, event)` runs once.
   */
  start(job) {
    if (this.#error) {
      job.end(this.#error);
    } else if (!this.#handle) {
      this.#early.push(job);
    } else {
      // An id of 0 means that the handle has broken, and #broke() is about to hear why.
      job.id = job.begin(this.#handle);
      if (job.id) this.#jobs.set(job.id, job);
      else this.#early.push(job);
      this.#keepAlive();
    }
  }

  /** Calls the addon once the handle is open, unless it has broken. */
  tell(call) {
    if (this.#error) return;
    if (this.#handle) call(this.#handle);
    else this.#early.push({ call });
  }

  /** Ends a job that only waits or reads, without waiting for the daemon to confirm it. */
  abandon(job, reason) {
    this.tell((handle) => {
      addon.cancel(handle, job.id);
      this.#ended(job.id, reason);
    });
  }

  close() {
    this.tell((handle) => {
      addon.close(handle);
      this.#broke(new Error('the connection was closed'));
    });
  }

  #opened(handle) {
    this.#handle = handle;
    for (const job of this.#early.splice(0)) {
      if (job.call) this.tell(job.call);
      else this.start(job);
    }
    this.#keepAlive();
  }

  #ended(id, error, event) {
    const job = this.#jobs.get(id);
    if (!job) return;
    this.#jobs.delete(id);
    job.end(error, event);
    this.#keepAlive();
  }

  #broke(error) {
    const jobs = [...this.#jobs.values(), ...this.#early.splice(0)];
    this.#error = error;
    this.#handle = null;
    this.#jobs.clear();
    for (const job of jobs) job.end?.(error);
  }

  #keepAlive() {
    const busy = this.#jobs.size > 0;
    if (this.#handle && busy !== this.#keepsAlive) addon.keepAlive(this.#handle, busy);
    this.#keepsAlive = busy;
  }
}

let current = null;

/** All Queues and Clients of a thread share one, so they cost nothing to make or to drop. */
function shared() {
  if (!current || current.broken) current = new Connection(PATIENCE);
  return current;
}

/** Resolves to a job's last event. */
function perform(begin, each, signal) {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const connection = shared();
    const abort = () => connection.abandon(job, signal.reason);
    const end = (error, event) => {
      signal?.removeEventListener('abort', abort);
      if (error || !event) reject(error);
      else resolve(event);
    };
    const job = { id: 0, begin, each, end };
    signal?.addEventListener('abort', abort);
    connection.start(job);
  });
}

/** addon/jobs.c has the calls, and the words that each takes. */
function request(call, words, options, { timeout, signal, each } = {}) {
  const flags = optionWords(options);
  const limit = timeout === undefined ? -1 : Math.max(nanoseconds(timeout, 'timeout'), 1);
  return perform((handle) => addon.request(handle, call, words, flags, limit), each, signal);
}

async function records(call, words, options) {
  const all = [];
  await request(call, words, options, { each: (event) => all.push(JSON.parse(event.details)) });
  return all;
}

module.exports = { Connection, perform, records, request };
