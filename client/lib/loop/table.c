#include "lib/loop/table.h"

enum {
    FEWEST_BUCKETS = 64
};

static Job **bucket_of(const Table *table, phase_id id) {
    return &table->buckets[id & (table->bucket_count - 1)];
}

static void chain(Table *table, Job *job) {
    Job **bucket = bucket_of(table, job->id);
    job->chain = *bucket;
    *bucket = job;
}

static bool grow(Table *table) {
    size_t bucket_count = MAX(4 * table->bucket_count, FEWEST_BUCKETS);
    Job **buckets = calloc(bucket_count, sizeof(*buckets));
    if (!buckets)
        return false;

    free(table->buckets);
    table->buckets = buckets;
    table->bucket_count = bucket_count;
    LIST_EACH(Job, job, &table->jobs, link)
        chain(table, job);
    return true;
}

void table_init(Table *table) {
    *table = (Table){.jobs = LIST_INIT(table->jobs), .spare = LIST_INIT(table->spare)};
}

void table_free(Table *table) {
    free(table->buckets);
    arena_free(&table->arena);
}

Job *table_add(Table *table, phase_id id) {
    if (table->count == table->bucket_count && !grow(table))
        return NULL;
    Job *job = LIST_POP(&table->spare, Job, link);
    if (!job)
        job = arena_alloc(&table->arena, sizeof(*job));
    if (!job)
        return NULL;

    *job = (Job){.id = id, .in_drain = LIST_INIT(job->in_drain)};
    list_append(&table->jobs, &job->link);
    chain(table, job);
    table->count++;
    return job;
}

Job *table_find(const Table *table, phase_id id) {
    Job *job = table->count > 0 ? *bucket_of(table, id) : NULL;
    while (job && job->id != id)
        job = job->chain;
    return job;
}

void table_remove(Table *table, Job *job) {
    Job **place = bucket_of(table, job->id);
    while (*place != job)
        place = &(*place)->chain;
    *place = job->chain;

    list_remove(&job->in_drain);
    list_remove(&job->link);
    list_prepend(&table->spare, &job->link);
    table->count--;
}
