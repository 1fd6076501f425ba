/*
 * For a watch with `per_file`: which files are complete, and have had no run.
 *
 * A finding only says where to look. A thread then examines the file, and its identity is compared
 * with the one that was last reported. So an event, a listing after an overflow and one after a
 * restart all take the same way, and hearing of a file twice does no harm.
 */
#pragma once

#include "engine/engine.h"
#include "job/job.h"
#include "kinds/watch/records.h"

typedef struct HotFolder HotFolder;

typedef struct HotFolderOptions {
    Step *step;         /* of the watch */
    const Buffer *seen; /* of Sighting, in their order */
    bool runs_old_files;
    void (*report)(void *owner, Sighting sighting); /* it must copy the path */
    void *owner;
} HotFolderOptions;

/* NULL if the scope has failed. */
HotFolder *hot_folder_new(Scope *scope, HotFolderOptions options);

/* Takes NULL. Nothing is reported after this, and it does not wait for the thread. */
void hot_folder_close(HotFolder *folder);

/* A finding (scan.h) below one of the watch's paths. */
void hot_folder_take(HotFolder *folder, ProtobufCBinaryData watched, const Record *finding);

/* All that a listing of that path has found has been taken. */
void hot_folder_scanned(HotFolder *folder, ProtobufCBinaryData watched);
