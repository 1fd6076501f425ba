#include "engine/jobs/seen_files.h"

#include <stdio.h>

static size_t count_of(const SeenFiles *unsaved) {
    return buffer_size(&unsaved->sightings) / sizeof(Sighting);
}

int seen_files_add(SeenFiles *unsaved, Sighting sighting) {
    return sighting_append(&unsaved->sightings, &unsaved->arena, sighting);
}

void seen_files_take_back_last(SeenFiles *unsaved) {
    assert(count_of(unsaved) > 0);
    unsaved->sightings.end -= sizeof(Sighting);
}

void seen_files_write(const SeenFiles *unsaved, const StoredJob *job) {
    Store *store = &stored_engine(job)->store;
    const Sighting *sightings = buffer_data(&unsaved->sightings);

    for (size_t i = 0; i < count_of(unsaved); i++) {
        Value id = INTEGER(job->id), path = TEXT(sightings[i].path);
        if (sightings[i].identity)
            STORE_WRITE(store, SQL_PUT_FILE, id, path, INTEGER(sightings[i].identity));
        else
            STORE_WRITE(store, SQL_DELETE_FILE, id, path);
    }
}

void seen_files_clear(SeenFiles *unsaved) {
    arena_free(&unsaved->arena);
    buffer_free(&unsaved->sightings);
    *unsaved = (SeenFiles){0};
}

static int read_stored(const StoredJob *job, OrderDetails *details, Fault *fault) {
    Query query = STORE_QUERY(&stored_engine(job)->store, SQL_FILES, INTEGER(job->id));
    int r = 0;

    while (r == 0 && query_next(&query)) {
        char path[2 * PATH_MAX];
        snprintf(path, sizeof(path), "%.*s", BYTES_ARGS(query.columns[0].bytes));
        r = sighting_append(&details->seen, &details->arena,
                            (Sighting){.path = path, .identity = query.columns[1].integer});
    }
    return query_end(&query, r, fault);
}

int seen_files_read(const SeenFiles *unsaved, const StoredJob *job, OrderDetails *details,
                    Fault *fault) {
    const Sighting *sightings = buffer_data(&unsaved->sightings);

    int r = job->stored ? read_stored(job, details, fault) : 0;
    for (size_t i = 0; r == 0 && i < count_of(unsaved); i++)
        if (sighting_append(&details->seen, &details->arena, sightings[i]) < 0)
            r = out_of_memory(fault, "start its trigger");
    return r;
}
