#include "cli/output/timeline.h"

#include <inttypes.h>

#include "cli/die.h"
#include "common/clock.h"
#include "proto/json.h"

/* The format has processes with threads, which viewers draw as groups of tracks. */
enum {
    GROUP_CLIENTS = 1,
    GROUP_QUEUES,
};

typedef struct Track {
    uint64_t number; /* of the client, or of the slot in its queue */
    char *queue;
    uint64_t thread;

    /* A command is printed when it ends. */
    uint64_t command, since;
    char *name;
} Track;

static void print_time(const char *key, uint64_t ns) {
    printf(",\"%s\":%" PRIu64 ".%03" PRIu64, key, ns / NS_PER_US, ns % NS_PER_US);
}

static int group_of(const Track *track) {
    return track->queue ? GROUP_QUEUES : GROUP_CLIENTS;
}

/* The caller adds its arguments and "}}". */
static void begin_slice(const Track *track, const char *category, const char *name, uint64_t start,
                        uint64_t length) {
    printf(",\n{\"ph\":\"X\",\"pid\":%d,\"tid\":%" PRIu64 ",\"cat\":\"%s\",\"name\":\"",
           group_of(track), track->thread, category);
    json_write_characters(stdout, name);
    putchar('"');
    print_time("ts", start);
    print_time("dur", length);
    fputs(",\"args\":{", stdout);
}

/* ---- Tracks ---- */

static int compare_tracks(const void *left, const void *right) {
    const Track *a = left, *b = right;

    if (a->number != b->number)
        return a->number < b->number ? -1 : 1;
    if (a->queue && b->queue)
        return strcmp(a->queue, b->queue);
    return group_of(a) - group_of(b);
}

static void print_track_name(const Track *track, bool stored) {
    printf(",\n{\"ph\":\"M\",\"pid\":%d,\"tid\":%" PRIu64
           ",\"name\":\"thread_name\",\"args\":{\"name\":\"",
           group_of(track), track->thread);
    if (track->queue) {
        json_write_characters(stdout, *track->queue ? track->queue : "(no queue)");
        fputs(" slot", stdout);
    } else {
        fputs(stored ? "stored lane" : "client", stdout);
    }
    printf(" %" PRIu64 "\"}}", track->number);
}

static Track *track_of(Timeline *timeline, const Pb__Span *span) {
    Track key = {.number = span->client};

    if (span->slot)
        key = (Track){.number = span->slot, .queue = span->queue};
    Track *track = map_find(&timeline->tracks, &key);
    if (track)
        return track;
    track = must(malloc(sizeof(*track)));
    *track = key;
    track->queue = key.queue ? must(strdup(key.queue)) : NULL;
    if (map_add(&timeline->tracks, track) < 0)
        must(NULL);
    track->thread = GROUP_QUEUES + timeline->tracks.count; /* no thread has a group's number */
    print_track_name(track, span->stored);
    return track;
}

static void track_free(void *node) {
    Track *track = node;
    free(track->queue);
    free(track->name);
    free(track);
}

/* ---- Commands ---- */

static void end_command(Track *track, uint64_t at, const char *result, const int32_t *exit_code) {
    char unnamed[32];

    if (!track->command)
        return;
    snprintf(unnamed, sizeof(unnamed), "job %" PRIu64, track->command);
    begin_slice(track, "command", *track->name ? track->name : unnamed, track->since,
                at - track->since);
    printf("\"id\":%" PRIu64 ",\"result\":\"%s\"", track->command, result);
    if (exit_code)
        printf(",\"exit_code\":%d", *exit_code);
    fputs("}}", stdout);
    track->command = 0;
}

/* Either end of a command may have been lost in a gap. */
static void add_command(Track *track, const Pb__Span *span) {
    bool starts = span->state == PB__STATE__STATE_RUNNING;

    if (starts || track->command != span->id) {
        end_command(track, span->start_ns, "unknown", NULL);
        free(track->name);
        track->name = must(strdup(span->name));
        track->command = span->id;
        track->since = span->start_ns;
    }
    if (!starts)
        end_command(track, span->start_ns, enum_name(&pb__state__descriptor, (int)span->state).text,
                    span->has_exit_code_case ? &span->exit_code : NULL);
}

static void cut_off(void *track, void *timeline) {
    end_command(track, ((Timeline *)timeline)->now, "running", NULL);
}

/* ---- The whole ---- */

void timeline_begin(Timeline *timeline) {
    *timeline = (Timeline){.tracks.compare = compare_tracks};
    printf("[{\"ph\":\"M\",\"pid\":%d,\"name\":\"process_name\",\"args\":{\"name\":\"clients\"}},\n"
           "{\"ph\":\"M\",\"pid\":%d,\"name\":\"process_name\",\"args\":{\"name\":\"queues\"}}",
           GROUP_CLIENTS, GROUP_QUEUES);
}

void timeline_add(Timeline *timeline, const Pb__Span *span) {
    Track *track = track_of(timeline, span);
    EnumName phase = enum_name(&pb__phase__descriptor, (int)span->phase);

    timeline->now = MAX(timeline->now, span->start_ns + span->length_ns);
    if (span->type == PB__SPAN_TYPE__SPAN_TYPE_COMMAND) {
        add_command(track, span);
    } else if (span->type == PB__SPAN_TYPE__SPAN_TYPE_CALLBACK) {
        begin_slice(track, "callback", *span->name ? span->name : span->kind, span->start_ns,
                    span->length_ns);
        printf("\"id\":%" PRIu64 ",\"kind\":\"%s\",\"status\":\"%s\"}}", span->id, span->kind,
               enum_name(&pb__status__descriptor, (int)span->status).text);
    } else {
        bool ran = span->type == PB__SPAN_TYPE__SPAN_TYPE_PHASE;
        begin_slice(track, ran ? "phase" : "answer", ran ? phase.text : "waiting for the client",
                    span->start_ns, span->length_ns);
        printf("\"iteration\":%" PRIu64 ",\"phase\":\"%s\"}}", span->iteration, phase.text);
    }
}

void timeline_add_gap(const Timeline *timeline, uint64_t missed) {
    printf(",\n{\"ph\":\"i\",\"s\":\"g\",\"pid\":%d,\"name\":\"missed\"", GROUP_CLIENTS);
    print_time("ts", timeline->now);
    printf(",\"args\":{\"spans\":%" PRIu64 "}}", missed);
}

void timeline_end(Timeline *timeline) {
    map_each(&timeline->tracks, cut_off, timeline);
    puts("]");
    map_clear(&timeline->tracks, track_free);
}
