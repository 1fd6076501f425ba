'use strict';

const assert = require('node:assert/strict');
const { once } = require('node:events');
const fs = require('node:fs');
const path = require('node:path');
const test = require('node:test');
const { folder, latch, node, run } = require('./daemon.js');
const { Client, Queue, Worker } = require('phased');

const client = new Client();

test('import and require give the same classes', async () => {
  const { default: all, ...named } = await import('phased');
  for (const name of Object.keys(all)) assert.equal(named[name], require('phased')[name]);
});

test('a command is stored, changed, waited for, read and removed', async () => {
  const job = await client.add(['echo', 'one'], { name: 'greet', delay: '1h' });
  await client.edit('greet', { argv: ['echo', 'two'] });
  assert.equal(await client.cancel([]), 0);
  await client.start(job);
  assert.equal((await client.wait('greet')).state, 'ok');
  assert.equal(await client.log(job), 'two\n');
  assert.equal((await client.job('greet')).id, job.id);
  assert.equal(await client.remove(job), 1);
  await assert.rejects(client.show(job), { code: 'ENOENT' });
  await assert.rejects(client.add([]), { name: 'PhaseError' });
});

test('env may be an object, and a missing word does not end a command', async () => {
  const job = await client.add(['sh', '-c', 'echo "$A ${B-unset}"'], { env: { A: 'a=b', B: undefined } });
  await client.wait(job);
  assert.equal(await client.log(job), 'a=b unset\n');
  await assert.rejects(client.add(Object.assign(['echo'], { 2: 'b' })), TypeError);
});

test('export, apply and backup', async () => {
  const file = path.join(folder, 'jobs.yaml');
  await client.add(['true'], { name: 'yearly', cron: '0 0 1 1 *' });
  fs.writeFileSync(file, await client.export());
  await client.cancel('yearly');
  assert.ok((await client.apply(file, { dryRun: true })).some(({ name }) => name === 'yearly'));
  assert.equal((await client.show('yearly')).state, 'cancelled');
  await client.backup(path.join(folder, 'copy'));
  assert.notDeepEqual(fs.readdirSync(path.join(folder, 'copy')), []);
});

test('emit reaches those who listen, until they leave', async () => {
  const heard = client.on('deployed');
  assert.equal(await client.emit('deployed', { version: 2 }), 1);
  assert.deepEqual((await heard.next()).value, { version: 2 });
  await heard.return();
  assert.equal(await client.emit('deployed'), 0);
  await assert.rejects(client.on('x', { signal: AbortSignal.timeout(5) }).next(), { name: 'AbortError' });
});

test('an idle Queue lets Node exit, and a pending add does not', async () => {
  const { stdout } = await node(
    "new (require('phased').Queue)('idle').add(1).then(() => console.log('stored'))");
  assert.equal(stdout, 'stored\n');
});

test('a thread with a Worker can be terminated', async () => {
  const threads = require('node:worker_threads');
  const job = await new Queue('threads').add(1);
  const thread = new threads.Worker(
    "new (require('phased').Worker)('threads', () => 'from a thread')", { eval: true });
  assert.equal(await job.result(), 'from a thread');
  assert.equal(await thread.terminate(), 1);
});

test('timers run while the daemon starts, and a failure to start is told', async () => {
  const bin = fs.mkdtempSync(path.join(folder, 'bin-'));
  const [began, ticked] = [path.join(bin, 'began'), path.join(bin, 'ticked')];
  fs.writeFileSync(path.join(bin, 'phased'), `#!/bin/sh
    touch ${began}; until [ -e ${ticked} ]; do sleep 0.01; done; echo 'no room' >&2`, { mode: 0o755 });
  const { stdout } = await node(`
    setInterval(() => fs.existsSync('${began}') && fs.writeFileSync('${ticked}', ''), 5).unref();
    new (require('phased').Queue)('q').add(1).catch((error) => console.log(error.message));
  `, { PATH: `${bin}:${process.env.PATH}`, PHASE_STATE_DIR: path.join(bin, 'state') });
  assert.match(stdout, /no room/);
});

test('without libphase, the build says how to get it', async () => {
  const env = { ...process.env, PKG_CONFIG_PATH: '', PKG_CONFIG_LIBDIR: folder };
  const build = path.join(path.dirname(require.resolve('phased')), 'build.js');
  await assert.rejects(run(process.execPath, [build], { env }), { stderr: /sudo make install/ });
});

test('a worker, a result and cut-off adds ride through a crash', async () => {
  const queue = new Queue('crash');
  const [began, restarted] = [latch(), latch()];
  const seen = [];
  const worker = new Worker('crash', async ({ data }) => {
    began.resolve();
    await restarted;
    return seen.push(data);
  });
  const result = (await queue.add('held')).result();
  await began;
  const { pid } = await client.status();
  process.kill(pid, 'SIGSTOP');
  const added = queue.add('cut off');
  await once(AbortSignal.timeout(50), 'abort'); // sent, and not answered
  process.kill(pid, 'SIGKILL');
  do await run('phased', ['--background']); // the killed one may still hold the state folder
  while (!await client.status().catch(() => null));
  restarted.resolve();
  assert.deepEqual([await result, await (await added).result()], [1, 2]);
  await queue.idle();
  await worker.close();
  assert.deepEqual(seen, ['held', 'cut off']);
});
