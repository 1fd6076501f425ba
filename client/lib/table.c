#include "lib/table.h"

enum {
    FEWEST_BUCKETS = 64
};

static Record **bucket_of(const Table *table, phase_id id) {
    return &table->buckets[id & (table->bucket_count - 1)];
}

static void chain(Table *table, Record *record) {
    Record **bucket = bucket_of(table, record->id);
    record->chain = *bucket;
    *bucket = record;
}

static bool grow(Table *table) {
    size_t bucket_count = MAX(4 * table->bucket_count, FEWEST_BUCKETS);
    Record **buckets = calloc(bucket_count, sizeof(*buckets));
    if (!buckets)
        return false;

    free(table->buckets);
    table->buckets = buckets;
    table->bucket_count = bucket_count;
    LIST_EACH(Record, record, &table->records, link)
        chain(table, record);
    return true;
}

void table_init(Table *table) {
    *table = (Table){.records = LIST_INIT(table->records), .spare = LIST_INIT(table->spare)};
}

void table_free(Table *table) {
    free(table->buckets);
    arena_free(&table->arena);
}

Record *table_add(Table *table, phase_id id) {
    if (table->count == table->bucket_count && !grow(table))
        return NULL;
    Record *record =
        LIST_POP(&table->spare, Record, link) ?: arena_alloc(&table->arena, sizeof(*record));
    if (!record)
        return NULL;

    *record = (Record){.id = id, .in_drain = LIST_INIT(record->in_drain)};
    list_append(&table->records, &record->link);
    chain(table, record);
    table->count++;
    return record;
}

Record *table_find(const Table *table, phase_id id) {
    Record *record = table->count > 0 ? *bucket_of(table, id) : NULL;
    while (record && record->id != id)
        record = record->chain;
    return record;
}

void table_remove(Table *table, Record *record) {
    Record **place = bucket_of(table, record->id);
    while (*place != record)
        place = &(*place)->chain;
    *place = record->chain;

    list_remove(&record->in_drain);
    list_remove(&record->link);
    list_prepend(&table->spare, &record->link);
    table->count--;
}
