/* Printing the output of one stored job, or of several as one log. */
#include <inttypes.h>
#include <stdio.h>

#include "cli/command.h"
#include "cli/die.h"
#include "cli/jobs.h"
#include "cli/output/events.h"
#include "cli/output/lines.h"
#include "cli/output/record.h"
#include "cli/output/text.h"
#include "common/map.h"
#include "proto/limits.h"
#include "proto/reference.h"

#define WIDEST_PADDING 24

enum {
    OPTION_ATTEMPT = OPTION_LONG_ONLY,
    OPTION_JSON,
    OPTION_QUEUE,
};

typedef struct Printing {
    bool json, follows, has_tail;
    uint32_t attempt, tail;
    const char *queue;

    Map readers;
    List waiting; /* readers begin one by one, so that what is there already comes in order */
    struct Reader *first; /* the one that the others wait for */
    size_t width;         /* of the labels */
    bool has_listed;      /* the queue's jobs, once */
    uint64_t last_listed; /* the highest id at that time */
    EventPrinter events;
    int status;
} Printing;

/* One job's log. */
typedef struct Reader {
    uint64_t id;
    Printing *printing;
    char *label;
    Lines lines;
    List link;
    bool is_busy;     /* it reads, or waits to */
    bool is_stale;    /* the job has started meanwhile, and that attempt may have been missed */
    bool has_tail;    /* -n applies */
    uint32_t from;    /* the attempt to begin with, as phase_log() takes it */
    uint64_t run;     /* the job whose output came last, */
    uint32_t attempt; /* and its attempt */
    unsigned round_trips;
} Reader;

static void begin_next(Printing *printing);
static void look_up(Printing *printing, uint64_t id);

/* ---- One log ---- */

static void end_backlog(Reader *reader) {
    lines_release(&reader->lines);
    if (reader->printing->first == reader) {
        reader->printing->first = NULL;
        begin_next(reader->printing);
    }
}

/* The daemon answers in order, so these requests come back behind those of phase_log(). */
static void await_backlog(phase_t *phase, const phase_event *event, void *context) {
    Reader *reader = context;

    if (reader->round_trips == 0) {
        end_backlog(reader);
        return;
    }
    reader->round_trips--;
    phase_catch(phase, phase_show(phase, reference_of(reader->id).text, await_backlog, reader),
                await_backlog);
}

static void take_record(phase_t *phase, const phase_event *event, Reader *reader) {
    const Printing *printing = reader->printing;
    const char *kind = phase_text(event, "kind");
    bool is_plan = strcmp(kind, "plan") == 0;

    if (printing->json && !is_plan)
        die("--json is for a stored plan");
    if (printing->has_tail && is_plan)
        die("-n is not for a stored plan");
    reader->id = event->job;
    if (printing->follows && (reader->label || reader->has_tail)) {
        reader->round_trips = strcmp(kind, "schedule") == 0 ? 2 : 1; /* one more finds its run */
        await_backlog(phase, event, reader);
    }
}

static void print_result(const phase_event *event, Reader *reader) {
    AUTO_ARENA Arena arena = {0};
    const Pb__Record *record = event_details(event, &pb__record__descriptor, &arena);
    Pb__Record rest = *record;

    if (reader->label || reader->has_tail) {
        lines_write(&reader->lines, stdout, (char *)record->result.data, record->result.len);
        rest.result.len = 0;
    }
    if (!record_print_result(&rest))
        reader->printing->status = EXIT_FAILURE;
}

static void finish_run(phase_t *phase, const phase_event *event, void *context) {
    Reader *reader = context;

    if (event->status == PHASE_OK && event->job == reader->run)
        lines_finish(&reader->lines);
}

/* A last line with no newline must not wait for the next run. phase_log() hears of the end now. */
static void take_run_end(phase_t *phase, const phase_event *event, void *reader) {
    if (event->status == PHASE_OK)
        phase_catch(phase, phase_show(phase, reference_of(event->job).text, finish_run, reader),
                    finish_run);
}

static void watch_run(phase_t *phase, Reader *reader, uint64_t run) {
    phase_id ending = phase_await(phase, reference_of(run).text, take_run_end, reader);

    phase_catch(phase, ending, take_run_end);
    phase_unref(phase, ending);
}

static void print_part(phase_t *phase, const phase_event *event, void *context) {
    Reader *reader = context;
    Printing *printing = reader->printing;

    if (event->job != reader->run || event->attempt != reader->attempt)
        lines_finish(&reader->lines);
    if (reader->label && printing->follows && event->job != reader->run && event->job != reader->id)
        watch_run(phase, reader, event->job);
    reader->run = event->job;
    reader->attempt = event->attempt;

    switch (event->part) {
    case PHASE_PART_RECORD:
        take_record(phase, event, reader);
        break;
    case PHASE_PART_OUTPUT:
        lines_write(&reader->lines, stdout, event->data, event->size);
        break;
    case PHASE_PART_ERRORS:
        lines_write(&reader->lines, stderr, event->data, event->size);
        break;
    case PHASE_PART_ATTEMPT:
        if (reader->lines.holds || !isatty(STDERR_FILENO))
            break;
        if (reader->label)
            complain("%s: attempt %" PRIu32, reader->label, event->attempt);
        else
            complain("attempt %" PRIu32, event->attempt);
        break;
    case PHASE_PART_RESULT:
        print_result(event, reader);
        break;
    case PHASE_PART_EVENT:
        if (printing->json)
            event_print_json(phase, event, NULL);
        else
            events_draw(&printing->events, event);
        break;
    default:
        complain("%s", event->message);
        if (event->cut)
            printing->status = EXIT_FAILURE;
    }
}

/* Among several, one that fails does not end the others. A queue's jobs come and go. */
static void take_failure(phase_t *phase, const phase_event *event, void *context) {
    Reader *reader = context;

    lines_release(&reader->lines);
    if (!reader->label)
        die("%s", event->message);
    if (reader->printing->queue && event->error == ENOENT)
        return;
    complain("%s", event->message);
    reader->printing->status = EXIT_TROUBLE;
}

static void take_end(phase_t *phase, const phase_event *event, void *context) {
    Reader *reader = context;

    lines_finish(&reader->lines);
    reader->is_busy = reader->has_tail = false;
    reader->from = MAX(MAX(reader->from, 1), reader->attempt) + 1;
    end_backlog(reader);
    if (reader->is_stale)
        look_up(reader->printing, reader->id);
    reader->is_stale = false;
}

static void begin(Reader *reader, const char *job) {
    phase_t *phase = jobs_handle();
    phase_id log =
        phase_log(phase, job, reader->from, reader->printing->follows, print_part, reader);

    phase_catch(phase, log, take_failure);
    phase_finally(phase, log, take_end);
    if (reader->has_tail)
        lines_hold(&reader->lines, reader->printing->tail);
}

static Reader *reader_new(Printing *printing, uint64_t id) {
    Reader *reader = must(malloc(sizeof(*reader)));

    *reader = (Reader){
        .id = id,
        .printing = printing,
        .lines.width = &printing->width,
        .has_tail = printing->has_tail && !printing->has_listed,
        .from = printing->attempt,
    };
    if (map_add(&printing->readers, reader) < 0)
        die("out of memory");
    return reader;
}

static void reader_free(void *item) {
    Reader *reader = item;

    free(reader->lines.prefix);
    free(reader->label);
    free(reader);
}

/* ---- Several logs ---- */

static void begin_next(Printing *printing) {
    if (printing->first)
        return;
    printing->first = LIST_POP(&printing->waiting, Reader, link);
    if (printing->first)
        begin(printing->first, reference_of(printing->first->id).text);
}

/* Unless it has printed all up to `attempt`. */
static void enqueue(Printing *printing, uint64_t id, const char *name, uint32_t attempt) {
    Reader *reader = map_find_id(&printing->readers, id);

    if (!reader) {
        reader = reader_new(printing, id);
        reader->lines.label = reader->label = must(strdup(*name ? name : reference_of(id).text));
        size_t width = text_width(reader->label, strlen(reader->label), WIDEST_PADDING);
        printing->width = MAX(printing->width, width);
    } else if (reader->is_busy || attempt < reader->from) {
        reader->is_stale |= reader->is_busy && printing->has_listed;
        return;
    }
    reader->is_busy = true;
    list_append(&printing->waiting, &reader->link);
}

static void take_named(phase_t *phase, const phase_event *event, void *printing) {
    if (strcmp(phase_text(event, "kind"), "plan") == 0)
        die("job %" PRIu64 " is a stored plan, whose events are no lines: give it alone",
            event->job);
    AUTO_ARENA Arena arena = {0};
    const Pb__Record *record = event_details(event, &pb__record__descriptor, &arena);
    enqueue(printing, record->id, record->name, record->attempt);
}

/* All are looked up first, so a mistyped name prints nothing. */
static void read_several(Printing *printing, char **jobs) {
    for (; *jobs; jobs++)
        jobs_require(phase_show(jobs_handle(), *jobs, take_named, printing));
    jobs_run();
    begin_next(printing);
}

/* ---- A queue ---- */

/* A job is read once it has started, and a schedule's runs are read as jobs of their own. */
static void take_member(phase_t *phase, const phase_event *event, void *context) {
    AUTO_ARENA Arena arena = {0};
    const Pb__Record *record = event_details(event, &pb__record__descriptor, &arena);
    Printing *printing = context;

    if (strcmp(record->queue, printing->queue) != 0 || record_is(record, "plan"))
        return;
    if (!printing->has_listed)
        printing->last_listed = MAX(printing->last_listed, record->id);
    if (record->schedule && record_has_ended(record) && record->id <= printing->last_listed &&
        !map_find_id(&printing->readers, record->id))
        return; /* of the runs that were over at the start, only the latest */

    if (record->last_run)
        enqueue(printing, record->last_run, record->name, 0);
    else if (record_is(record, "message") && record_has_ended(record))
        enqueue(printing, record->id, record->name, 0);
    else if (record_is(record, "exec") && record->attempt > 0)
        enqueue(printing, record->id, record->name, record->attempt);
    if (printing->has_listed)
        begin_next(printing);
}

static void ignore_removed(phase_t *phase, const phase_event *event, void *context) {
    if (event->error != ENOENT)
        die("%s", event->message);
}

static void look_up(Printing *printing, uint64_t id) {
    phase_t *phase = jobs_handle();
    phase_catch(phase, phase_show(phase, reference_of(id).text, take_member, printing),
                ignore_removed);
}

static void end_listing(phase_t *phase, const phase_event *event, void *context) {
    Printing *printing = context;

    printing->has_listed = true;
    begin_next(printing);
}

static void list_queue(Printing *printing) {
    phase_t *phase = jobs_handle();
    phase_id listing = jobs_require(phase_list(phase, take_member, printing));

    phase_set_option(phase, listing, "queue", printing->queue);
    phase_set_option(phase, listing, "runs", NULL);
    phase_finally(phase, listing, end_listing);
}

static void take_observed(phase_t *phase, const phase_event *event, void *printing) {
    if (event->missed > 0) {
        list_queue(printing);
        return;
    }
    AUTO_ARENA Arena arena = {0};
    const Pb__Event *observed = event_details(event, &pb__event__descriptor, &arena);
    if (observed->job && observed->state >= PB__STATE__STATE_RUNNING)
        look_up(printing, observed->job);
}

/* The next daemon starts jobs before it has heard of us. */
static void take_loss(phase_t *phase, const phase_event *event, void *context) {
    Printing *printing = context;

    jobs_tell_loss(phase, event, NULL);
    if (printing->queue)
        list_queue(printing);
}

static void read_queue(Printing *printing) {
    if (printing->follows)
        jobs_require(phase_observe(jobs_handle(), take_observed, printing));
    list_queue(printing);
}

/* ---- The command ---- */

static uint32_t read_line_count(const Arguments *arguments) {
    if (strcmp(optarg, "0") == 0)
        return 0;
    return arguments_number(arguments, "-n", UINT32_MAX);
}

static int run_log(Arguments *arguments) {
    Printing printing = {.readers = MAP_BY_ID, .waiting = LIST_INIT(printing.waiting)};
    size_t count;

    for (int key; (key = arguments_option(arguments));)
        if (key == OPTION_ATTEMPT)
            printing.attempt = arguments_number(arguments, "--attempt", UINT32_MAX);
        else if (key == 'n')
            printing.tail = read_line_count(arguments);
    printing.has_tail = arguments_given(arguments, "lines");
    printing.json = arguments_given(arguments, "json");
    printing.follows = arguments_given(arguments, "follow");
    if (arguments_given_once(arguments, "queue"))
        printing.queue = arguments_value(arguments, "queue");
    char **jobs = arguments_rest(arguments, &count);
    if (printing.queue && count > 0)
        arguments_refuse(arguments, "give jobs or --queue, not both");
    if (!printing.queue && count == 0)
        arguments_operand(arguments, "a job's id or name");
    if (count != 1 && (printing.json || printing.attempt))
        arguments_refuse(arguments, "%s is for one job", printing.json ? "--json" : "--attempt");

    if (printing.follows)
        phase_ride_through(jobs_handle(), LIMIT_ABSENCE, take_loss, &printing);
    if (printing.queue)
        read_queue(&printing);
    else if (count > 1)
        read_several(&printing, jobs);
    else
        begin(reader_new(&printing, 0), *jobs);
    jobs_follow();
    map_clear(&printing.readers, reader_free);
    return printing.status;
}

COMMAND(log, GROUP_LOOK) = {
    .name = "log",
    .summary = "Print the output of a job, or of several as one log",
    .usage = "[-f] [-n LINES] [OPTION...] JOB... | --queue Q",
    .help = "Prints what the job's last attempt has written, byte for byte: its standard\n"
            "output on standard output, and its standard error on standard error. For a\n"
            "stored plan, prints its events; for a schedule, its latest run, and with -f\n"
            "those that follow; for a message, its worker's result.\n\n"
            "With several jobs or --queue, each line comes whole, after its job's name.\n\n"
            "Exits with 1 if a log was cut or is missing.",
    .options =
        (const Option[]){
            {"follow", 'f', NULL, "Print every attempt, until the jobs have ended"},
            {"lines", 'n', "LINES", "Start with the last LINES lines of each job"},
            {"queue", OPTION_QUEUE, "Q", "That queue's jobs; with -f, later ones too"},
            {"attempt", OPTION_ATTEMPT, "N", "Print attempt N; with -f, also the later ones"},
            {"json", OPTION_JSON, NULL, "Print a plan's events as lines of JSON"},
            {0},
        },
    .run = run_log,
};
