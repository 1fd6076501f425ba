/*
 * From the kernel's events to a watch's firings.
 *
 * One save is several events, so a change to a path may be held while more of it is expected: a
 * write until the file is closed, a removal until an editor has had time to put a new file there.
 * What comes out of that is debounced, if the job asks for it, and becomes a queued event.
 *
 * After a restart, a stored watch tells what it has not reported by the files' change times. Those
 * come from a clock that ticks every few milliseconds, so its queued events are deferred until the
 * next tick: no change that follows a queued event can then bear a time from before it.
 *
 * A path here is spelled as the client gets it.
 */
#pragma once

#include "common/map.h"
#include "job/job.h"
#include "kinds/watch/paths.h"

typedef struct Change Change;

typedef struct Changes {
    Job *job;
    Map held;                       /* of Change, by path */
    bool exists[LIMIT_WATCH_PATHS]; /* each watched path, as far as the client has been told */

    bool skips_editor_files;
    uint64_t editing_until;

    Change *burst; /* the last change of a debounced burst; its timer ends the burst */
    uint64_t burst_limit;
    bool burst_missed;

    bool missed_queued; /* a queued event that says so has yet to be delivered */

    List deferred;        /* of Change; the first one's timer is running */
    uint64_t reported_at; /* when the latest to have left that list was complete */
} Changes;

void changes_init(Changes *changes, Job *job);

/* Whether a change has been seen of which the client has yet to hear. */
bool changes_are_unreported(const Changes *changes);

/* An inotify event, as scan.h has it. */
void changes_add_event(Changes *changes, const char *path, uint32_t mask);

/* An editor is at work. Its save may go on after the close, for example to restore the mode. */
void changes_note_editing(Changes *changes);

/* A change that was found by looking, and of which events may yet come. */
void changes_add_found(Changes *changes, const char *path, Pb__Change type);

void changes_add_missed(Changes *changes);

/* Fills in the event for one of its queued events. */
void changes_describe(Changes *changes, const QueuedEvent *queued, Pb__Event *event);

/* Drops all that has not become a queued event. */
void changes_clear(Changes *changes);
