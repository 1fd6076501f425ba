import { Client, JobFailed, Permanent, Queue, RetryAfter, Worker } from 'phased';

interface Mail { to: string }

const queue = new Queue<Mail, number>('mail', { retry: 5 });
const parts = await queue.addBulk([{ to: 'a@example.com' }]);
const job = await queue.add({ to: 'b@example.com' }, { delay: '5m', after: parts });
await queue.schedule('nightly', { cron: '30 2 * * *', tz: 'UTC' }, { to: 'c@example.com' });

const worker = new Worker<Mail, number>('mail', async ({ data, attempt }, signal) => {
  signal.throwIfAborted();
  if (!data.to) throw attempt > 1 ? new Permanent('no address') : new RetryAfter('1m');
  return data.to.length;
}, { concurrency: 8 });
worker.on('completed', ({ data }, length) => data.to.repeat(length));

try {
  (await job.result({ timeout: 1000 })).toFixed();
} catch (error) {
  if (error instanceof JobFailed) error.traceback.trim();
}
await new Client().add(['env'], { env: { LANG: 'C' } });
for await (const mail of new Client().on<Mail>('sent')) mail.to.trim();

// @ts-expect-error: the data has the wrong shape
await queue.add({ from: 'a@example.com' });
// @ts-expect-error: no such option
await queue.add({ to: '' }, { attempts: 3 });
// @ts-expect-error: no trigger
await queue.schedule('nightly', { retry: 1 });
// @ts-expect-error: the result has the wrong type
new Worker<Mail, number>('mail', () => 'sent');
