import { Queue, Worker } from 'phased';

const queue = new Queue('mail');
const job = await queue.add({ to: 'a@example.com' }, { retry: 5 }); // now on disk

const worker = new Worker('mail', async ({ data }) => `sent to ${data.to}`, { concurrency: 8 });
console.log(await job.result());
await worker.close();
