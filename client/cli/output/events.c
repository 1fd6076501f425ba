#include "cli/output/events.h"

#include <inttypes.h>

#include "cli/die.h"
#include "cli/jobs.h"
#include "cli/output/describe.h"
#include "cli/output/text.h"
#include "common/clock.h"
#include "common/macros.h"
#include "proto/json.h"

enum {
    NAME_NARROWEST = 8,
    NAME_WIDEST = 32,
    EXCERPT_NARROWEST = 32,
    OTHER_COLUMNS = 76, /* of a line, but for its name and its excerpt */
};

static const Colour phase_colours[] = {
    [PB__PHASE__PHASE_TIMERS] = COLOUR_YELLOW, [PB__PHASE__PHASE_PENDING] = COLOUR_RED,
    [PB__PHASE__PHASE_PREPARE] = COLOUR_BLUE,  [PB__PHASE__PHASE_POLL] = COLOUR_CYAN,
    [PB__PHASE__PHASE_CHECK] = COLOUR_GREEN,   [PB__PHASE__PHASE_CLOSE] = COLOUR_MAGENTA,
};

static void draw_heading(EventPrinter *printer, bool observed) {
    printer->name_width = MAX(printer->name_width, NAME_NARROWEST);
    text_colour(COLOUR_BOLD);
    printf("%12s  %s%9s   %-7s  %-*s  %-9s  %s", "TIME", observed ? "CLIENT  " : "", "ITERATION",
           "PHASE", (int)printer->name_width, "NAME", "KIND", "RESULT");
    text_colour(COLOUR_PLAIN);
    putchar('\n');
}

/* The iteration and the phase are named only when they change, and a rail joins their events. */
static void draw_position(EventPrinter *printer, const Pb__Event *event) {
    bool new_iteration = printer->count == 1 || event->iteration != printer->iteration ||
                         event->client != printer->client;
    bool new_phase = new_iteration || event->phase != printer->phase;
    printer->client = event->client;
    printer->iteration = event->iteration;
    printer->phase = event->phase;

    text_colour(COLOUR_DIM);
    printf("%4" PRIu64 ".%06" PRIu64 "s  ", event->elapsed_ns / NS_PER_S,
           event->elapsed_ns % NS_PER_S / NS_PER_US);
    text_colour(COLOUR_PLAIN);
    if (event->client)
        printf("%6" PRIu64 "  ", event->client);
    if (event->state) /* of a stored job, which has no client and no iterations */
        printf("%6s  %9s   ", "-", "-");
    else if (new_iteration)
        printf("%9" PRIu64 " ┌ ", event->iteration);
    else
        printf("%9s %s ", "", new_phase ? "├" : "│");
    if ((size_t)event->phase < ARRAY_SIZE(phase_colours))
        text_colour(phase_colours[event->phase]);
    printf("%-7s  ", new_phase ? enum_name(&pb__phase__descriptor, (int)event->phase).text : "");
}

static void draw_name(const EventPrinter *printer, const char *name, uint64_t id) {
    text_colour(*name ? COLOUR_BOLD : COLOUR_DIM);
    if (*name) {
        size_t width = text_print(stdout, name, strlen(name), printer->name_width);
        printf("%*s", (int)(printer->name_width - width), "");
    } else {
        printf("#%-*" PRIu64, (int)printer->name_width - 1, id);
    }
    text_colour(COLOUR_PLAIN);
}

/* An excerpt takes what the terminal has left. Elsewhere only data, which may be huge, is cut. */
static size_t excerpt_columns(const EventPrinter *printer, const Field *field) {
    size_t columns = text_columns(STDOUT_FILENO), used = OTHER_COLUMNS + printer->name_width;
    if (columns == TEXT_WHOLE && field->offset == offsetof(Pb__Event, data))
        return EXCERPT_NARROWEST;
    return MAX(columns, used + EXCERPT_NARROWEST) - used;
}

static void draw_result(const EventPrinter *printer, const Pb__Event *event) {
    if (event->status == PB__STATUS__STATUS_OK)
        text_colour(COLOUR_GREEN);
    else
        text_colour(event->status == PB__STATUS__STATUS_CANCELLED ? COLOUR_YELLOW : COLOUR_RED);
    fputs(enum_name(&pb__status__descriptor, (int)event->status).text, stdout);
    text_colour(COLOUR_PLAIN);

    if (event->error) {
        putchar(' ');
        text_print(stdout, event->error->message, strlen(event->error->message), TEXT_WHOLE);
    }
    FIELD_EACH(field, &pb__event__descriptor) {
        if (event_field_is_detail(field) && field->offset != offsetof(Pb__Event, error) &&
            field->offset != offsetof(Pb__Event, client) &&
            field_present(&event->base, field, false))
            describe_detail(&event->base, field, excerpt_columns(printer, field));
    }
}

static void draw(EventPrinter *printer, const Pb__Event *event) {
    if (++printer->count == 1)
        draw_heading(printer, event->client || event->state);
    draw_position(printer, event);
    draw_name(printer, event->name, event->ids[0]);
    printf("  %-9s  ", event->kind);
    draw_result(printer, event);
    putchar('\n');
}

void events_expect(EventPrinter *printer, const char *name) {
    printer->name_width = MAX(printer->name_width, text_width(name, strlen(name), NAME_WIDEST));
}

void events_draw(EventPrinter *printer, const phase_event *event) {
    const Pb__Event *details = event_details(event, &pb__event__descriptor, &printer->arena);

    events_expect(printer, details->name);
    if (buffer_append(&printer->page, &details, sizeof(details)) < 0)
        must(NULL);
    if (event->more > 0)
        return;
    const Pb__Event **page = buffer_data(&printer->page);
    for (size_t i = 0; i < buffer_size(&printer->page) / sizeof(*page); i++)
        draw(printer, page[i]);
    buffer_free(&printer->page);
    arena_free(&printer->arena);
}
