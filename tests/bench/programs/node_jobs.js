// Usage: node node_jobs.js phased|bullmq. Adds and works jobs through a package's public calls.
const assert = require("assert");

const PAYLOAD = "0123456789abcdefghijklmnopqrstuv";
const BATCH = 1000;

const subjects = {
  phased(name) {
    const { Queue, Worker } = require("phased");
    const queue = new Queue(name);
    return {
      add: (data) => queue.add(data),
      addBulk: (batch) => queue.addBulk(batch),
      work: (handle, concurrency) => new Worker(name, handle, { concurrency }),
      completed: () => queue.counts().then(({ ended, failed }) => ended - failed),
      close() {},
    };
  },
  bullmq(name) {
    const { Queue, Worker } = require("bullmq");
    const connection = { path: process.env.REDIS_SOCKET };
    const queue = new Queue(name, { connection });
    return {
      add: (data) => queue.add(name, data),
      addBulk: (batch) => queue.addBulk(batch.map((data) => ({ name, data }))),
      work: (handle, concurrency) => new Worker(name, handle, { connection, concurrency }),
      completed: () => queue.getCompletedCount(),
      close: () => queue.close(),
    };
  },
};

async function thousandsPerSecond(count, work) {
  const began = performance.now();
  await work();
  return count / (performance.now() - began);
}

async function addSingly(queue, count) {
  for (let number = 0; number < count; number++) await queue.add({ number, payload: PAYLOAD });
}

async function addInBulk(queue, count) {
  for (let first = 0; first < count; first += BATCH) {
    const message = (_, index) => ({ number: first + index, payload: PAYLOAD });
    await queue.addBulk(Array.from({ length: BATCH }, message));
  }
}

async function workAll(queue, count, concurrency) {
  const seen = new Set();
  let worker;
  await new Promise((resolve) => {
    worker = queue.work(async ({ data }) => {
      if (seen.add(data.number).size === count) resolve();
      assert.equal(data.payload, PAYLOAD);
      return data.number;
    }, concurrency);
  });
  await worker.close();
}

async function addThenWork(name, add, count, concurrency) {
  const queue = subjects[process.argv[2]](name);
  const added = await thousandsPerSecond(count, () => add(queue, count));
  const worked = await thousandsPerSecond(count, () => workAll(queue, count, concurrency));
  assert.equal(await queue.completed(), count);
  await queue.close();
  return [added, worked];
}

async function main() {
  // The first passes let the compiler warm up.
  await addThenWork("warm-singly", addSingly, 500, 1);
  await addThenWork("warm-bulk", addInBulk, 3000, 100);
  const [add, work] = await addThenWork("singly", addSingly, 2000, 1);
  const [bulk, concurrent] = await addThenWork("bulk", addInBulk, 20000, 100);
  console.log(JSON.stringify({ add, bulk, work, concurrent }));
}

main();
