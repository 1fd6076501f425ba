#include "engine/jobs/failures.h"

typedef struct Failures {
    const char *queue;
    int64_t count;
    char text[];
} Failures;

static Failures *failures_get(Engine *engine, const char *queue) {
    Failures *failures = map_find_name(&engine->failures, queue);
    if (failures)
        return failures;

    size_t size = strlen(queue) + 1;
    failures = calloc(1, sizeof(*failures) + size);
    if (!failures)
        return NULL;
    failures->queue = memcpy(failures->text, queue, size);
    if (map_add(&engine->failures, failures) < 0) {
        free(failures);
        return NULL;
    }
    return failures;
}

void failures_add(Engine *engine, const char *queue, int change) {
    Failures *failures = change != 0 ? failures_get(engine, queue) : NULL;
    if (!failures)
        return;

    failures->count += change;
    if (failures->count <= 0) {
        map_remove(&engine->failures, failures);
        free(failures);
    }
}

uint64_t failures_in(const Engine *engine, const char *queue) {
    const Failures *failures = map_find_name(&engine->failures, queue);
    return failures ? (uint64_t)failures->count : 0;
}

void failures_free(Engine *engine) {
    map_clear(&engine->failures, free);
}
