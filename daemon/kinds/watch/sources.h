/*
 * The directories from which one watch gets events, and which of its parts listen to each.
 *
 * An event may wait for the watch's thread while those parts are replaced. So it is queued under
 * the kernel's descriptor, and goes to those that listen when its turn comes.
 */
#pragma once

#include "kinds/watch/scan.h"

typedef struct Source Source;

typedef struct SourceListener {
    /* May start and end any of the watch's listeners. */
    void (*notify)(struct SourceListener *listener, uint32_t mask, const char *name);
    const char *only_name; /* NULL for all entries */
    Source *source;        /* NULL unless it has started */
    List link;
} SourceListener;

typedef struct Sources {
    Scan *scan;
    Inotify *inotify;
    /* In the loop, whether or not the watch's thread is at work. */
    void (*received)(struct Sources *sources, int descriptor, uint32_t mask, const char *name);
    Map by_descriptor; /* of Source */
} Sources;

/* Returns as inotify_subscribe() does. */
int sources_listen(Sources *sources, SourceListener *listener, const char *directory,
                   uint32_t mask);

/* Does nothing to one that has not started. */
void sources_stop_listening(SourceListener *listener);

/* Whether any listener would get the event. */
bool sources_want(Sources *sources, int descriptor, uint32_t mask, const char *name);

void sources_dispatch(Sources *sources, int descriptor, uint32_t mask, const char *name);
