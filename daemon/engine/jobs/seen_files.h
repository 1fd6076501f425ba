/*
 * The files that a hot folder has dealt with. They are written with their schedule's row, and so in
 * the transaction that adds their runs.
 */
#pragma once

#include "engine/jobs/stored_job.h"

/* Those that are not on disk yet. All zeros is none. */
typedef struct SeenFiles {
    Arena arena;
    Buffer sightings;
} SeenFiles;

static inline bool spec_is_per_file(const Spec *spec) {
    return spec->trigger && trigger_is_per_file(spec->trigger);
}

/* 0 or -ENOMEM. */
int seen_files_add(SeenFiles *unsaved, Sighting sighting);
void seen_files_take_back_last(SeenFiles *unsaved);

void seen_files_write(const SeenFiles *unsaved, const StoredJob *job);
void seen_files_clear(SeenFiles *unsaved);

/* Gives a trigger the stored ones, and then the rest. */
int seen_files_read(const SeenFiles *unsaved, const StoredJob *job, OrderDetails *details,
                    Fault *fault);
