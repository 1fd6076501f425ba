/* What a client in the foreground lends to its command, or to the runs of its schedule. */
#pragma once

#include "engine/jobs/stored_job.h"
#include "engine/waiter.h"

typedef struct Attachment {
    uint64_t job;
    const FdList *streams; /* or NULL */
    uint32_t stream_mask;  /* as Exec.streams */
    Waiter *warned;        /* if the client wants warnings, */
    Buffer warnings;       /* each with a NUL */
} Attachment;

/* NULL if it has none. */
static inline Attachment *attachment_of(const StoredJob *job) {
    return map_find_id(&stored_engine(job)->attachments, job->schedule ? job->schedule : job->id);
}

/* A client that does not keep up misses some. */
static inline void attachment_warn(const StoredJob *job, const char *sentence) {
    Attachment *attachment = attachment_of(job);

    if (!attachment || !attachment->warned || buffer_size(&attachment->warnings) > MIB)
        return;
    buffer_append(&attachment->warnings, sentence, strlen(sentence) + 1);
    waiter_wake(attachment->warned);
}
