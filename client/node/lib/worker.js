'use strict';

const { EventEmitter } = require('node:events');
const { inspect } = require('node:util');
const addon = require('./addon.js');
const { Connection } = require('./connection.js');
const { Permanent, RetryAfter } = require('./errors.js');
const { decode, encode, nanoseconds, refuse, text } = require('./values.js');

const LONGEST_STACK = 16384; // characters, so that it always fits in a result

/** One delivery of a message, as its handler sees it. */
class ActiveJob {
  #delivery;

  constructor(delivery, data) {
    this.id = delivery.id;
    this.attempt = delivery.attempt;
    this.data = data;
    this.#delivery = delivery;
  }

  // A signal costs more to make than a message does to work, so it is made on demand.
  get signal() {
    return (this.#delivery.controller ??= new AbortController()).signal;
  }

  progress(fraction) {
    if (typeof fraction !== 'number' || !(fraction >= 0 && fraction <= 1)) {
      refuse('progress', 'a number from 0 to 1', fraction);
    }
    const { connection, id, worker, lease } = this.#delivery;
    connection.tell((handle) => addon.progress(handle, id, worker, lease, fraction));
  }
}

function summary(error) {
  const isError = typeof error?.name === 'string' && typeof error.message === 'string';
  const line = isError ? `${error.name}: ${error.message}` : inspect(error, { breakLength: Infinity });
  return line.split('\n', 1)[0].replaceAll('\0', '?');
}

class Worker extends EventEmitter {
  #handler;
  #concurrency;
  #connection;
  #work;
  #held = new Map(); // by lease, until the handler returns or the message is revoked
  #backlog = []; // a revoked message's handler keeps its place until it returns
  #running = 0;
  #settling = 0;
  #end = null; // set when libphase's worker has ended
  #report;

  constructor(name, handler, { concurrency = 1, lease, drain = false, ...unknown } = {}) {
    super();
    this.name = text(name, "a queue's name");
    if (typeof handler !== 'function') refuse('the handler', 'a function', handler);
    if (!Number.isInteger(concurrency) || concurrency < 1 || concurrency >= 2 ** 32) {
      refuse('concurrency', 'a whole number from 1', concurrency);
    }
    for (const key of Object.keys(unknown)) refuse('an option', 'concurrency, lease or drain', key);
    const leaseTime = lease === undefined ? 0 : Math.max(nanoseconds(lease, 'lease'), 1);

    this.#handler = handler;
    this.#concurrency = concurrency;
    this.closed = new Promise((resolve, reject) => {
      this.#report = (error) => (error ? reject(error) : resolve());
    });
    this.#connection = new Connection(0, this.#delivered.bind(this), this.#revoked.bind(this));
    this.#work = {
      begin: (handle) => addon.work(handle, name, concurrency, leaseTime, Boolean(drain)),
      end: (error) => this.#ended(error),
    };
    this.#connection.start(this.#work);
  }

  close({ force = false } = {}) {
    this.#connection.tell((handle) => addon.finish(handle, this.#work.id));
    for (const delivery of force ? [...this.#held.values()] : this.#backlog) {
      if (this.#release(delivery, 'the worker was closed')) this.#giveBack(delivery);
    }
    return this.closed;
  }

  #delivered(id, attempt, worker, lease, bytes) {
    const connection = this.#connection;
    const delivery = { connection, id, attempt, worker, lease, bytes, controller: null };
    this.#held.set(lease, delivery);
    if (this.#running < this.#concurrency) this.#run(delivery);
    else this.#backlog.push(delivery);
  }

  #revoked(lease) {
    const delivery = this.#held.get(lease);
    if (delivery) this.#release(delivery, 'the job was cancelled, timed out or lost its lease');
  }

  /** Takes a message from its handler. False if that has been done already. */
  #release(delivery, why) {
    if (!this.#held.delete(delivery.lease)) return false;
    (delivery.controller ??= new AbortController()).abort(new DOMException(why, 'AbortError'));
    return true;
  }

  async #run(delivery) {
    const job = new ActiveJob(delivery, undefined);
    this.#running++;
    try {
      try {
        job.data = decode(delivery.bytes);
      } catch (error) {
        throw new Permanent(`the message is not JSON: ${error.message}`);
      }
      const handler = this.#handler;
      const result = await (handler.length === 1 ? handler(job) : handler(job, job.signal));
      if (this.#held.has(delivery.lease)) this.#complete(delivery, job, result);
    } catch (error) {
      if (this.#held.has(delivery.lease)) this.#fail(delivery, job, error);
    }
    this.#held.delete(delivery.lease);
    this.#running--;
    // In a tick of its own, since a run of malformed messages would otherwise recurse.
    if (this.#backlog.length > 0) process.nextTick(() => this.#runBacklog());
    this.#closeIfDone();
  }

  #runBacklog() {
    while (this.#running < this.#concurrency && this.#backlog.length > 0) {
      const delivery = this.#backlog.shift();
      if (this.#held.has(delivery.lease)) this.#run(delivery);
    }
  }

  #complete({ id, worker, lease }, job, result) {
    let json;
    try {
      json = encode(result ?? null, 'result');
    } catch (error) {
      throw new Permanent(error.message); // another attempt would repeat the work to the same end
    }
    this.#settle((handle) => addon.complete(handle, id, worker, lease, json), 'completed', job, result);
  }

  #fail({ id, worker, lease }, job, error) {
    const stack = inspect(error).slice(0, LONGEST_STACK);
    const permanent = error instanceof Permanent;
    const delay = error instanceof RetryAfter ? nanoseconds(error.delay, 'the delay') : -1;
    this.#settle(
      (handle) => addon.fail(handle, id, worker, lease, summary(error), stack, permanent, delay),
      'failed', job, error,
    );
  }

  #giveBack({ id, worker, lease }) {
    this.#settle((handle) => addon.giveBack(handle, id, worker, lease));
  }

  #settle(begin, name, job, outcome) {
    const end = (error) => {
      this.#settling--;
      this.#closeIfDone();
      if (!name || error?.code === 'ESTALE') return;
      if (error) this.emit('failed', job, error);
      else this.emit(name, job, outcome);
    };
    this.#settling++;
    this.#connection.start({ id: 0, begin, end });
  }

  #ended(error) {
    this.#end = { error };
    for (const delivery of this.#held.values()) this.#release(delivery, 'the worker has ended');
    this.#closeIfDone();
  }

  #closeIfDone() {
    if (!this.#end || this.#running > 0 || this.#settling > 0) return;
    this.#connection.close();
    this.#report(this.#end.error);
  }
}

module.exports = { Worker };
