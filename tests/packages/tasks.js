// Usage: node tasks.js put|work. Node's side of kills.py, with the same messages as tasks.py.
const { randomUUID } = require("crypto");
const { appendFileSync } = require("fs");
const { createInterface } = require("readline");
const { setTimeout: sleep } = require("timers/promises");
const { Queue, Worker } = require("phased");

async function square(job) {
  const [number] = job.data.args;
  const run = randomUUID();
  appendFileSync("runs", `${number} ${process.pid} ${run}\n`);
  await sleep(20);
  return { square: number ** 2, run };
}

async function put() {
  const queue = new Queue("squares");
  const options = { retry: 20, backoff: "10ms" };
  const answers = [];
  // Results are asked for at once, so that they are pending when the daemon is killed.
  const follow = (job) => answers.push(job.result().then((result) => [job.id, result]));

  for await (const line of createInterface({ input: process.stdin })) {
    console.log("putting");
    const messages = JSON.parse(line).map((number) => ({ task: "square", args: [number] }));
    const half = messages.length / 2;
    for (const message of messages.slice(0, half)) follow(await queue.add(message, options));
    (await queue.addBulk(messages.slice(half), options)).forEach(follow);
  }
  console.log(JSON.stringify(await Promise.all(answers)));
}

if (process.argv[2] === "put") put();
else new Worker("squares", square, { concurrency: 4, lease: "3s" });
