/// <reference types="node" />
import { EventEmitter } from 'node:events';

/** Milliseconds, or text such as '90s' and '1h30m'. */
export type Duration = number | string;

/** A job itself, its id or its name. */
export type JobReference = { readonly id: number } | number | string;
export type JobReferences = JobReference | readonly JobReference[];

export type State =
  | 'waiting' | 'queued' | 'running'
  | 'ok' | 'failed' | 'timeout' | 'cancelled' | 'skipped' | 'interrupted';

/** Long options of phasectl, in camel case. `env` may be an object. */
export interface Options {
  [option: string]: JobReferences | boolean | Date | NodeJS.ProcessEnv | undefined;
}

export interface AddOptions {
  delay?: Duration;
  name?: string;
  replace?: boolean;
  priority?: number;
  /** Further attempts: 3 by default. */
  retry?: number;
  backoff?: Duration;
  /** For each attempt. */
  timeout?: Duration;
  after?: JobReferences;
  afterAny?: JobReferences;
  /** Shell commands. */
  onFailure?: string;
  onSuccess?: string;
}

export type ScheduleOptions =
  & ({ cron: string } | { every: Duration })
  & Pick<AddOptions, 'priority' | 'retry' | 'backoff' | 'timeout'>
  & Options;

export interface Abortable {
  signal?: AbortSignal;
}

/** Giving up a wait leaves the job as it is. */
export interface WaitOptions extends Abortable {
  timeout?: Duration;
}

export interface Filter {
  state?: State | readonly State[];
  failed?: boolean;
  since?: Duration;
  runs?: boolean;
}

/** As `phasectl show --json` prints it. */
export interface JobRecord {
  id: number;
  name: string;
  queue: string;
  kind: string;
  state: State;
  reason: string;
  attempt: number;
  [field: string]: unknown;
}

export interface Counts {
  waiting: number;
  queued: number;
  running: number;
  ended: number;
  failed: number;
}

/** As `phasectl events --json` prints it. */
export interface JobEvent {
  job?: number;
  state?: State;
  /** How many events were dropped, because they came faster than they were read. */
  missed?: number;
  [field: string]: unknown;
}

export class Job<Result = unknown> {
  constructor(id: number);
  readonly id: number;
  /** Rejects with JobFailed unless the job ends ok. */
  result(options?: WaitOptions): Promise<Result>;
  show(): Promise<JobRecord>;
  cancel(): Promise<void>;
  retry(): Promise<void>;
  remove(): Promise<void>;
}

export class Queue<Data = unknown, Result = unknown> {
  constructor(name: string, defaults?: AddOptions);
  readonly name: string;
  /** Resolves when the message is on disk. */
  add(data: Data, options?: AddOptions): Promise<Job<Result>>;
  /** Stores all or none. */
  addBulk(items: Iterable<Data>, options?: AddOptions): Promise<Job<Result>[]>;
  schedule(name: string, options: ScheduleOptions, data?: Data): Promise<Job<Result>>;
  list(filter?: Filter): Promise<JobRecord[]>;
  counts(): Promise<Counts>;
  configure(settings: { concurrency?: number; rate?: string } & Options): Promise<void>;
  pause(): Promise<void>;
  resume(): Promise<void>;
  /** Resolves when the queue has no job left. */
  idle(options?: WaitOptions): Promise<void>;
  /** Resolves to how many jobs it started again. */
  retryFailed(): Promise<number>;
  events(options?: Abortable): AsyncIterableIterator<JobEvent>;
}

export interface ActiveJob<Data = unknown> {
  readonly id: number;
  /** From 1. */
  readonly attempt: number;
  readonly data: Data;
  /** Aborts when the job is cancelled, times out or loses its lease. */
  readonly signal: AbortSignal;
  /** From 0 to 1. */
  progress(fraction: number): void;
}

export type Handler<Data, Result> =
  (job: ActiveJob<Data>, signal: AbortSignal) => Result | PromiseLike<Result>;

export interface WorkerOptions {
  /** How many handlers run at once: 1 by default. */
  concurrency?: number;
  /** How long the event loop may stall before the messages go to other workers: 30 s by default. */
  lease?: Duration;
  /** Close when the queue has nothing left. */
  drain?: boolean;
}

export class Worker<Data = unknown, Result = unknown> extends EventEmitter {
  constructor(name: string, handler: Handler<Data, Result>, options?: WorkerOptions);
  readonly name: string;
  /** Resolves when the worker has closed, and rejects if it cannot go on. */
  readonly closed: Promise<void>;
  /** Finishes the jobs in hand. With `force` it aborts them and gives them back. */
  close(options?: { force?: boolean }): Promise<void>;
  on(event: 'completed', listener: (job: ActiveJob<Data>, result: Result) => void): this;
  on(event: 'failed', listener: (job: ActiveJob<Data>, error: unknown) => void): this;
}

export class Client {
  /** Stores a command, as `phasectl add` does. */
  add(argv: readonly string[], options?: Options): Promise<Job>;
  job<Result = unknown>(job: JobReference): Promise<Job<Result>>;
  show(job: JobReference): Promise<JobRecord>;
  /** Resolves when the job has ended, however it did. */
  wait(job: JobReference, options?: WaitOptions): Promise<JobRecord>;
  list(filter?: Filter & { queue?: string }): Promise<JobRecord[]>;
  queues(): Promise<(Counts & { name: string; paused: boolean; [field: string]: unknown })[]>;
  log(job: JobReference): Promise<string>;
  edit(job: JobReference, changes: { argv?: readonly string[] } & Options): Promise<void>;
  start(job: JobReference): Promise<Job>;
  /** These resolve to how many jobs they changed. */
  cancel(jobs: JobReferences): Promise<number>;
  retry(jobs: JobReferences): Promise<number>;
  remove(jobs: JobReferences): Promise<number>;
  pause(jobs: JobReferences): Promise<number>;
  resume(jobs: JobReferences): Promise<number>;
  restart(jobs: JobReferences): Promise<number>;
  kill(jobs: JobReferences): Promise<number>;
  apply(path: string, options?: { dryRun?: boolean }): Promise<{ verb: string; name: string }[]>;
  export(): Promise<string>;
  backup(directory: string): Promise<void>;
  status(): Promise<Record<string, unknown>>;
  shutdown(): Promise<void>;
  on<Data = unknown>(name: string, options?: Abortable): AsyncIterableIterator<Data>;
  /** Resolves to how many listeners it reached. */
  emit(name: string, data?: unknown): Promise<number>;
  events(options?: Abortable): AsyncIterableIterator<JobEvent>;
}

/** A call was refused, timed out or lost the daemon. */
export class PhaseError extends Error {
  private constructor();
  /** The name of an errno value, such as 'ENOENT'. */
  readonly code: string;
}

export class JobFailed extends Error {
  private constructor();
  readonly id: number;
  readonly state: State;
  readonly reason: string;
  /** From the worker, in whichever language. */
  readonly traceback: string;
  readonly record: JobRecord;
}

/** Thrown by a handler: no further attempt. */
export class Permanent extends Error {}

/** Thrown by a handler: the next attempt comes after `delay`, in place of the backoff. */
export class RetryAfter extends Error {
  constructor(delay: Duration, message?: string, options?: { cause?: unknown });
  readonly delay: Duration;
}
