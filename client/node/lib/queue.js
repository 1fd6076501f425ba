'use strict';

const addon = require('./addon.js');
const { Job, listen } = require('./client.js');
const { perform, records, request } = require('./connection.js');
const { encode, optionWords, refuse, text } = require('./values.js');

/** The daemon knows a queue only from its first use. Until then it is empty. */
function ifUnused(answer) {
  return (error) => {
    if (error.code !== 'ENOENT') throw error;
    return answer;
  };
}

class Queue {
  #defaults;

  constructor(name, defaults) {
    this.name = text(name, "a queue's name");
    this.#defaults = defaults;
  }

  #put(data, lines, options) {
    const words = optionWords(this.#defaults ? { ...this.#defaults, ...options } : options);
    return perform((handle) => addon.put(handle, this.name, data, lines, words));
  }

  async add(data, options) {
    return new Job((await this.#put(encode(data, 'data'), 0, options)).job);
  }

  async addBulk(items, options) {
    if (typeof items !== 'object' || !items?.[Symbol.iterator]) refuse('items', 'iterable', items);
    const lines = Array.from(items, (data, index) => encode(data, 'items', index));
    if (lines.length === 0) return [];
    const { job } = await this.#put(lines.join('\n'), lines.length, options);
    return lines.map((_, index) => new Job(job + index));
  }

  async schedule(name, options, data = null) {
    if (options?.cron === undefined && options?.every === undefined) {
      refuse("a schedule's options", 'an object with cron or every', options);
    }
    return this.add(data, { replace: true, ...options, name: text(name, "a schedule's name") });
  }

  async list(filter) {
    return records('list', [], { ...filter, queue: this.name }).catch(ifUnused([]));
  }

  async counts() {
    const queue = (await records('queue', [])).find(({ name }) => name === this.name);
    const { waiting = 0, queued = 0, running = 0, ended = 0, failed = 0 } = queue ?? {};
    return { waiting, queued, running, ended, failed };
  }

  async configure(settings) { await records('queue', [this.name], settings); }
  pause() { return this.configure({ pause: true }); }
  resume() { return this.configure({ resume: true }); }

  async idle(waiting) {
    await request('waitQueue', [this.name], undefined, waiting).catch(ifUnused());
  }

  async retryFailed() {
    const chosen = { queue: this.name, state: 'failed,timeout,interrupted' };
    return request('retry', [], chosen).then(({ changed }) => changed, ifUnused(0));
  }

  events({ signal } = {}) {
    return listen('observe', [], (heard) => {
      const event = JSON.parse(heard.details);
      return event.missed || (event.job && event.queue === this.name) ? event : undefined;
    }, signal);
  }
}

module.exports = { Queue };
