'use strict';

const { EventEmitter, on } = require('node:events');
const { EMSGSIZE } = require('node:os').constants.errno;
const addon = require('./addon.js');
const { records, request } = require('./connection.js');
const { JobFailed, PhaseError } = require('./errors.js');
const { decodeOrText, encode, reference, refuse, text } = require('./values.js');

const LOGGED_PARTS = new Set([2, 3, 5]); // of phase_part: output, errors and a result

async function details(call, words, options, waiting) {
  return JSON.parse((await request(call, words, options, waiting)).details);
}

async function manage(action, jobs) {
  const words = [jobs].flat().map(reference);
  // To libphase, an empty list means every job.
  return words.length === 0 ? 0 : (await request(action, words)).changed;
}

function command(argv) {
  if (!Array.isArray(argv)) refuse('a command', 'an array of strings', argv);
  return Array.from(argv, (word) => text(word, "a command's word"));
}

async function ask(call, argument) {
  const [errno, answer] = await addon.ask(call, argument);
  if (errno) throw new PhaseError(errno, answer);
  return answer && JSON.parse(answer);
}

/** Listens from now on. `pick` turns an event into a value, or into undefined to skip it. */
function listen(call, words, pick, signal) {
  const emitter = new EventEmitter();
  const values = on(emitter, 'value', { signal });
  const left = new AbortController();
  const each = (event) => {
    const value = pick(event);
    if (value !== undefined) emitter.emit('value', value);
  };
  const leave = () => {
    signal?.removeEventListener('abort', leave);
    left.abort();
  };
  signal?.addEventListener('abort', leave);
  request(call, words, undefined, { each, signal: left.signal }).catch((error) => {
    if (!left.signal.aborted) emitter.emit('error', error);
  });
  return {
    [Symbol.asyncIterator]() { return this; },
    async next() {
      const { done, value } = await values.next();
      return { done, value: value?.[0] };
    },
    return() {
      leave();
      return values.return();
    },
  };
}

/** A stored job: a message, a command or a schedule. */
class Job {
  constructor(id) {
    this.id = id;
  }

  async result(waiting) {
    const event = await request('result', [reference(this)], undefined, waiting);
    if (!event.details) return decodeOrText(event.data);
    const record = JSON.parse(event.details);
    if (record.state !== 'ok') throw new JobFailed(record, event.data.toString());
    throw new PhaseError(EMSGSIZE, `only the first ${event.data.length} bytes of the result of ` +
      `job ${record.id} were kept: log() gives them`);
  }

  async show() { return details('show', [reference(this)]); }
  async cancel() { await manage('cancel', this); }
  async retry() { await manage('retry', this); }
  async remove() { await manage('remove', this); }
}

class Client {
  async add(argv, options) { return new Job((await request('add', command(argv), options)).job); }
  async job(job) { return new Job((await this.show(job)).id); }
  async show(job) { return details('show', [reference(job)]); }
  async wait(job, waiting) { return details('wait', [reference(job)], undefined, waiting); }
  async list(filter) { return records('list', [], filter); }
  async queues() { return records('queue', []); }

  async log(job) {
    const parts = [];
    const each = ({ part, data }) => LOGGED_PARTS.has(part) && parts.push(Buffer.from(data));
    await request('log', [reference(job)], undefined, { each });
    return Buffer.concat(parts).toString();
  }

  async edit(job, { argv = [], ...options }) {
    await request('edit', [reference(job), ...command(argv)], options);
  }

  async start(job) { return new Job((await request('start', [reference(job)])).job); }
  cancel(jobs) { return manage('cancel', jobs); }
  retry(jobs) { return manage('retry', jobs); }
  remove(jobs) { return manage('remove', jobs); }
  pause(jobs) { return manage('pause', jobs); }
  resume(jobs) { return manage('resume', jobs); }
  restart(jobs) { return manage('restart', jobs); }
  kill(jobs) { return manage('kill', jobs); }

  async apply(path, { dryRun = false } = {}) {
    return records('apply', [text(path, 'the path'), ...(dryRun ? ['dry-run'] : [])]);
  }

  async export() { return (await request('export', [])).data.toString(); }
  async backup(directory) { await ask('backup', text(directory, 'the directory')); }
  status() { return ask('status'); }
  async shutdown() { await ask('shutdown'); }

  on(name, { signal } = {}) {
    return listen('on', [text(name, "an event's name")], ({ data }) => decodeOrText(data), signal);
  }

  async emit(name, data = null) {
    const words = [text(name, "an event's name"), encode(data, 'data')];
    return (await details('emit', words)).reached ?? 0;
  }

  events({ signal } = {}) {
    return listen('observe', [], (event) => JSON.parse(event.details), signal);
  }
}

module.exports = { Client, Job, listen };
