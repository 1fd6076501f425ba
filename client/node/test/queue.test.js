'use strict';

const assert = require('node:assert/strict');
const { once } = require('node:events');
const test = require('node:test');
const { latch, phasectl, run } = require('./daemon.js');
const { JobFailed, Permanent, Queue, RetryAfter, Worker } = require('phased');

const drain = (queue, handler, options) =>
  new Worker(queue.name, handler, { drain: true, ...options }).closed;
const results = (jobs) => Promise.all(jobs.map((job) => job.result()));

test('data and results come back as they were, in order', async () => {
  const queue = new Queue('echo');
  const values = [null, 0, -1.5, '', 'a\nb\0', 'é😀\ud800', [[]], { a: { b: false } }, 'x'.repeat(5e5)];
  const jobs = [...await queue.addBulk(values), ...await Promise.all(values.map((v) => queue.add(v)))];
  const seen = [];
  await drain(queue, ({ id, data }) => seen.push(id) && data);
  assert.deepEqual(seen, jobs.map(({ id }) => id));
  assert.deepEqual(await results(jobs), [...values, ...values]);
  assert.deepEqual(await queue.addBulk([]), []);
});

test('what is not JSON is refused, with its place, and nothing is stored', async () => {
  const queue = new Queue('strict');
  const circle = {};
  circle.next = circle;
  for (const bad of [undefined, NaN, Infinity, 1n, () => {}, Symbol(), new Date(), new Map()]) {
    await assert.rejects(queue.add(bad), TypeError);
    await assert.rejects(queue.addBulk([1, { a: [bad] }]), /items\[1\]\.a\[0\] must be JSON/);
  }
  await assert.rejects(queue.add(circle), /circular/);
  await assert.rejects(queue.addBulk('abc'), TypeError);
  assert.deepEqual(await queue.list(), []);
  assert.equal(await queue.retryFailed(), 0);
  await queue.idle();
});

test('a bad option fails its own call, by name', async () => {
  const queue = new Queue('options', { retry: 7 });
  const good = queue.add(1, { delay: 60000, timeout: '2m', priority: 3 });
  await assert.rejects(queue.add(1, { attempts: 3 }), /attempts/);
  await assert.rejects(queue.add(1, { delay: 'soon' }), /soon/);
  const { state, retry, timeout, priority } = await (await good).show();
  assert.deepEqual([state, retry, timeout, priority], ['waiting', 7, 120, 3]);
  assert.throws(() => new Worker('options', () => {}, { concurency: 2 }), /concurency/);
  await assert.rejects(new Worker('', () => {}, { lease: 1e-6 }).closed, { name: 'PhaseError' });
});

test('a failure is retried, and keeps its stack and cause', async () => {
  const queue = new Queue('failing');
  const job = await queue.add(1, { retry: 1, backoff: 1 });
  await drain(queue, function explode({ attempt }) {
    throw new RangeError(`attempt ${attempt}`, { cause: new Error('the root') });
  });
  await assert.rejects(job.result(), JobFailed);
  await assert.rejects(job.result(), { reason: /RangeError: attempt 2/, traceback: /explode[^]*the root/ });
  assert.equal((await queue.counts()).failed, 1);
  assert.equal(await queue.retryFailed(), 1);
  await drain(queue, () => {});
  assert.equal(await job.result(), null);
});

test('Permanent ends the attempts, and RetryAfter replaces the backoff', async () => {
  const queue = new Queue('verdicts', { backoff: '1h' });
  const [never, later, odd] = await queue.addBulk(['never', 'later', 'odd']);
  await drain(queue, ({ data, attempt }) => {
    if (data === 'never') throw new Permanent('no address');
    if (data === 'odd') return { size: 1n };
    if (attempt === 1) throw new RetryAfter('5ms');
    return attempt;
  });
  await assert.rejects(never.result(), /no address/);
  await assert.rejects(odd.result(), /result\.size must be JSON/);
  assert.equal(await later.result(), 2);
});

test('a result that is too large fails its job, and the worker goes on', async () => {
  const queue = new Queue('large', { retry: 0 });
  const [large, small] = await queue.addBulk([2 << 20, 1]);
  await drain(queue, ({ data }) => 'x'.repeat(data));
  await assert.rejects(large.result(), /result/);
  assert.equal(await small.result(), 'x');
});

test('a result that was cut does not pass for whole', async () => {
  const job = await new Queue('cut').add(1);
  await run('sh', ['-c', `phasectl work cut --drain -- sh -c 'head -c 2000000 /dev/zero' >/dev/null`]);
  await assert.rejects(job.result(), { code: 'EMSGSIZE', message: /first 1048576 bytes/ });
});

test('whatever is thrown fails only its job', async () => {
  const queue = new Queue('odd', { retry: 0 });
  const job = await queue.add(1);
  await drain(queue, () => Promise.reject({ name: Symbol('odd'), message: 'no luck' }));
  await assert.rejects(job.result(), { name: 'JobFailed', reason: /no luck/ });
});

test('phasectl puts and works, and a malformed message fails alone', async () => {
  const queue = new Queue('mixed');
  const bad = await phasectl('put', 'mixed', '{oops');
  await phasectl('put', 'mixed', '\ufeff"é"\r\n');
  const seen = [];
  await drain(queue, ({ data }) => seen.push(data));
  assert.deepEqual(seen, ['é']);
  assert.match(await phasectl('show', bad.trim()), /not JSON/);
  const job = await queue.add(1);
  await phasectl('work', 'mixed', '--drain', '--', 'echo', 'plain');
  assert.equal(await job.result(), 'plain\n');
});

test('as many handlers run as concurrency says', async () => {
  const queue = new Queue('wide');
  const full = latch();
  let running = 0, most = 0;
  await queue.addBulk(Array(100).fill(0));
  await drain(queue, async () => {
    most = Math.max(most, ++running);
    if (running === 8) full.resolve();
    await full;
    running--;
  }, { concurrency: 8 });
  assert.equal(most, 8);
});

test('a timeout and a cancel abort the signal', async () => {
  const queue = new Queue('aborted', { retry: 0 });
  const jobs = [await queue.add('slow', { timeout: 50 }), await queue.add('unwanted')];
  const aborted = [];
  await drain(queue, async ({ data }, signal) => {
    await Promise.all([once(signal, 'abort'), data === 'unwanted' && jobs[1].cancel()]);
    aborted.push(data);
  });
  assert.deepEqual(aborted, ['slow', 'unwanted']);
  await assert.rejects(jobs[0].result(), { state: 'timeout' });
  await assert.rejects(jobs[1].result(), { state: 'cancelled' });
});

test('giving up a wait leaves the job', async () => {
  const job = await new Queue('unworked').add(1);
  await assert.rejects(job.result({ timeout: 0 }), { code: 'ETIMEDOUT' });
  await assert.rejects(job.result({ timeout: 10 }), { code: 'ETIMEDOUT' });
  await assert.rejects(job.result({ signal: AbortSignal.timeout(10) }), { name: 'TimeoutError' });
  await assert.rejects(job.result({ signal: AbortSignal.abort() }), { name: 'AbortError' });
  assert.equal((await job.show()).state, 'queued');
});

test('close finishes the job in hand and takes no other', async () => {
  const queue = new Queue('closing');
  const [first, second] = await queue.addBulk([1, 2]);
  const worker = new Worker('closing', async () => {
    worker.close();
    return (await first.show()).state;
  });
  const completed = once(worker, 'completed');
  await worker.closed;
  assert.equal((await completed)[1], 'running');
  assert.equal((await second.show()).state, 'queued');
  await new Worker('closing', () => {}).close();
});

test('a forced close gives the job back with no attempt used', async () => {
  const queue = new Queue('forced');
  const job = await queue.add(1, { retry: 0 });
  const worker = new Worker('forced', (active) => {
    worker.close({ force: true });
    active.signal.throwIfAborted();
  });
  await worker.closed;
  await drain(queue, ({ attempt }) => attempt);
  assert.equal(await job.result(), 1);
});

test('a paused queue delivers once it is resumed', async () => {
  const queue = new Queue('paused');
  await queue.pause();
  await queue.add(1);
  const worker = new Worker('paused', () => {});
  await assert.rejects(queue.idle({ timeout: 100 }), { code: 'ETIMEDOUT' });
  await queue.resume();
  await queue.idle();
  assert.deepEqual(await queue.counts(), { waiting: 0, queued: 0, running: 0, ended: 1, failed: 0 });
  await worker.close();
});

test('progress shows in the record', async () => {
  const queue = new Queue('progress');
  const job = await queue.add(1, { retry: 0, timeout: '10s' });
  await drain(queue, async (active, signal) => {
    assert.throws(() => active.progress(50), /from 0 to 1/);
    active.progress(0.5);
    while ((await job.show()).progress !== 0.5) signal.throwIfAborted();
    return 'seen';
  });
  assert.equal(await job.result(), 'seen');
});

test('after makes a job wait for others', async () => {
  const queue = new Queue('flow');
  const parts = await queue.addBulk([1, 2, 3]);
  await queue.add('sum', { after: parts, priority: 9 });
  const seen = [];
  await drain(queue, ({ data }) => seen.push(data));
  assert.deepEqual(seen, [1, 2, 3, 'sum']);
});

test('a schedule puts messages, and declaring it again changes nothing', async () => {
  const queue = new Queue('beats');
  const schedule = await queue.schedule('beat', { every: 1000 }, { report: 1 });
  assert.equal((await queue.schedule('beat', { every: 1000 }, { report: 1 })).id, schedule.id);
  const worker = new Worker('beats', ({ data }) => data);
  assert.deepEqual((await once(worker, 'completed'))[1], { report: 1 });
  await schedule.cancel();
  await worker.close();
  await assert.rejects(queue.schedule('beat', {}), /cron or every/);
});

test('a queue tells of its own jobs only', async () => {
  const [queue, other] = [new Queue('observed'), new Queue('unobserved')];
  const events = queue.events()[Symbol.asyncIterator]();
  const first = events.next();
  await other.add(1);
  await drain(other, () => null);
  const job = await queue.add(2);
  await drain(queue, () => null);
  const heard = [(await first).value, (await events.next()).value];
  await events.return();
  assert.deepEqual(heard.map((event) => [event.job, event.state]),
    [[job.id, 'running'], [job.id, 'ok']]);
});

test("events are those of the queue's jobs", async () => {
  const [queue, other] = [new Queue('watched'), new Queue('unwatched')];
  const events = queue.events({ signal: AbortSignal.timeout(10000) });
  await other.add(1);
  await drain(other, () => {});
  const { id } = await queue.add(1);
  await drain(queue, () => {});
  const seen = [];
  for await (const { job, state } of events) if (seen.push([job, state]) === 2) break;
  assert.deepEqual(seen, [[id, 'running'], [id, 'ok']]);
});
