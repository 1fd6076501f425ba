#include "kinds/watch/sources.h"

struct Source {
    uint64_t descriptor;
    atomic_bool active;
    unsigned references;
    Sources *sources;
    InotifySubscription subscription;
    List listeners;
    char *just_arrived; /* the name, if the latest change to its entries moved one in */
};

static Source *find(Sources *sources, int descriptor) {
    return map_find_id(&sources->by_descriptor, (uint64_t)descriptor);
}

static void source_free(Source *source) {
    inotify_unsubscribe_on_pool(&source->subscription);
    free(source->just_arrived);
    scan_free(source->sources->scan, source, sizeof(*source));
}

static void source_drop(Source *source) {
    if (--source->references > 0)
        return;
    map_remove(&source->sources->by_descriptor, source);
    source_free(source);
}

/* An event without a name is about the directory itself, which its parent reports too. */
static void on_event(InotifySubscription *subscription, uint32_t mask, const char *name) {
    Source *source = CONTAINER_OF(subscription, Source, subscription);

    if (source->active && (*name || mask & IN_UNMOUNT))
        source->sources->received(source->sources, (int)source->descriptor, mask, name);
}

/* A new source passes on nothing until it is known to be the only one for its directory. */
int sources_listen(Sources *sources, SourceListener *listener, const char *directory,
                   uint32_t mask) {
    Source *added = scan_alloc(sources->scan, sizeof(*added));
    if (!added)
        return -ENOMEM;
    added->sources = sources;
    added->subscription.notify = on_event;
    list_init(&added->listeners);

    int r = inotify_subscribe(sources->inotify, &added->subscription, directory, mask);
    if (r < 0) {
        source_free(added);
        return r;
    }
    added->descriptor = added->subscription.watch->descriptor;
    Source *source = map_find(&sources->by_descriptor, added);
    if (!source && map_add(&sources->by_descriptor, added) == 0)
        source = added;
    else
        source_free(added);
    if (!source)
        return -ENOMEM;

    listener->source = source;
    source->active = true;
    source->references++;
    list_append(&source->listeners, &listener->link);
    return 0;
}

void sources_stop_listening(SourceListener *listener) {
    if (!listener->source)
        return;
    list_remove(&listener->link);
    source_drop(listener->source);
    listener->source = NULL;
}

static bool listener_wants(const SourceListener *listener, uint32_t mask, const char *name) {
    return mask & IN_UNMOUNT || !listener->only_name || strcmp(listener->only_name, name) == 0;
}

bool sources_want(Sources *sources, int descriptor, uint32_t mask, const char *name) {
    Source *source = find(sources, descriptor);
    if (!source)
        return false;

    LIST_EACH(SourceListener, listener, &source->listeners, link)
        if (listener_wants(listener, mask, name))
            return true;
    return false;
}

/* The kernel locks a directory for a rename, so no other entry's event falls between its two. */
static uint32_t track_arrivals(Source *source, uint32_t mask, const char *name) {
    if (mask & IN_MOVED_FROM && source->just_arrived && strcmp(source->just_arrived, name) == 0)
        mask |= EVENT_JUST_ARRIVED;
    free(source->just_arrived);
    source->just_arrived = NULL;
    if (mask & IN_MOVED_TO) {
        source->just_arrived = strdup(name);
        if (!source->just_arrived)
            scan_fail(source->sources->scan, -ENOMEM);
    }
    return mask;
}

void sources_dispatch(Sources *sources, int descriptor, uint32_t mask, const char *name) {
    Source *source = find(sources, descriptor);
    if (!source)
        return;
    if (mask & IN_ENTRIES)
        mask = track_arrivals(source, mask, name);

    List waiting = LIST_INIT(waiting);
    list_splice(&waiting, &source->listeners);
    source->references++;
    for (SourceListener *next; (next = LIST_POP(&waiting, SourceListener, link));) {
        list_append(&source->listeners, &next->link);
        if (listener_wants(next, mask, name))
            next->notify(next, mask, name);
    }
    source_drop(source);
}
