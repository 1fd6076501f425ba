#include "top/rows.h"

#include <inttypes.h>

#include "cli/output/record.h"
#include "cli/output/remark.h"
#include "common/clock.h"
#include "common/duration.h"
#include "common/size.h"
#include "proto/reference.h"

enum {
    WIDE = 110, /* from here on, a line has room for more */
    ID_WIDTH = 7,
    QUEUE_WIDTH = 9,
    TIME_WIDTH = 9,
    CPU_WIDTH = 5,
    MEMORY_WIDTH = 9,
    STATE_WIDTH = 11,
    COUNT_WIDTH = 7,
};

static bool is_wide(const Pen *pen) {
    return pen->end >= WIDE;
}

static int name_width(const Pen *pen) {
    return is_wide(pen) ? 20 : 14;
}

static int strip_width(const Pen *pen) {
    return is_wide(pen) ? (int)STRIP_RUNS : (int)STRIP_RUNS / 2;
}

static int bar_width(const Pen *pen) {
    return is_wide(pen) ? 36 : 14;
}

void row_draw_heading(Pen pen, Section section, const char *count) {
    static const char *const titles[] = {"QUEUES",  "RUNNING", "FAILING", "SCHEDULES",
                                         "WAITING", "FAILED",  "ENDED"};
    int title_end = pen.x + ID_WIDTH + name_width(&pen) + 2;

    pen_write(&pen, COLOUR_BOLD, titles[section]);
    pen_print(&pen, COLOUR_DIM, " %s ", count);
    pen.x = MAX(pen.x, title_end);
    if (section == SECTION_QUEUES) {
        pen_column(&pen, COLOUR_DIM, COUNT_WIDTH, "running");
        pen_column(&pen, COLOUR_DIM, COUNT_WIDTH, "waiting");
        pen_column(&pen, COLOUR_DIM, COUNT_WIDTH, "failed");
        pen_write(&pen, COLOUR_DIM, "progress");
        return;
    }
    if (section == SECTION_SCHEDULES) {
        pen_column(&pen, COLOUR_DIM, -QUEUE_WIDTH, "next");
        pen_column(&pen, COLOUR_DIM, TIME_WIDTH, "in");
        pen_column(&pen, COLOUR_DIM, -strip_width(&pen), "last runs");
        pen_write(&pen, COLOUR_DIM, "trigger and command");
        return;
    }
    pen_column(&pen, COLOUR_DIM, -QUEUE_WIDTH, "queue");
    if (section == SECTION_RUNNING) {
        pen_column(&pen, COLOUR_DIM, TIME_WIDTH, "time");
        pen_column(&pen, COLOUR_DIM, CPU_WIDTH, "cpu");
        pen_column(&pen, COLOUR_DIM, MEMORY_WIDTH, "memory");
    } else if (section == SECTION_FAILING) {
        pen_column(&pen, COLOUR_DIM, TIME_WIDTH, "next in");
        pen_column(&pen, COLOUR_DIM, COUNT_WIDTH, "attempt");
        pen_column(&pen, COLOUR_DIM, -STATE_WIDTH, "result");
    } else {
        pen_column(&pen, COLOUR_DIM, TIME_WIDTH, section == SECTION_WAITING ? "added" : "ended");
        pen_column(&pen, COLOUR_DIM, -STATE_WIDTH, "state");
    }
    pen_write(&pen, COLOUR_DIM, "command");
}

static void draw_count(Pen *pen, Colour colour, uint64_t count) {
    pen_column(pen, count ? colour : COLOUR_DIM, COUNT_WIDTH, reference_of(count).text);
}

void row_draw_queue(Pen pen, const Queue *queue) {
    const Pb__QueueStatus *status = queue->status;
    uint64_t done = status->ended - queue->ended_before, total = done + queue_live_jobs(status);
    uint32_t limit = status->only_messages ? status->concurrency : status->limit;
    int width = bar_width(&pen);
    char text[48];

    pen_column(&pen, status->paused ? COLOUR_YELLOW : COLOUR_PLAIN,
               -(ID_WIDTH + 1 + name_width(&pen)), status->name);
    snprintf(text, sizeof(text), limit ? "%" PRIu64 "/%" PRIu32 : "%" PRIu64, status->running,
             limit);
    pen_column(&pen, status->running ? COLOUR_CYAN : COLOUR_DIM, COUNT_WIDTH, text);
    draw_count(&pen, COLOUR_PLAIN, status->waiting + status->queued);
    draw_count(&pen, COLOUR_RED, status->ended_failed - queue->failed_before);
    if (total > 0) {
        int filled = (int)(done * (uint64_t)width / total);
        pen_repeat(&pen, COLOUR_GREEN, "━", filled);
        pen_repeat(&pen, COLOUR_DIM, "┄", width - filled);
        pen_print(&pen, COLOUR_PLAIN, " %" PRIu64 "/%" PRIu64 " ", done, total);
    }
    if (status->paused)
        pen_write(&pen, COLOUR_YELLOW, "paused");
    pen_fill(&pen, COLOUR_PLAIN, " ");
}

static Colour state_colour(Pb__State state) {
    if (state_is_failure(state))
        return COLOUR_RED;
    if (state == PB__STATE__STATE_OK)
        return COLOUR_GREEN;
    if (state == PB__STATE__STATE_RUNNING)
        return COLOUR_CYAN;
    return state > PB__STATE__STATE_OK ? COLOUR_YELLOW : COLOUR_PLAIN;
}

/* Results differ in shape too, so that they need no colour. */
static const char *state_glyph(Pb__State state) {
    if (state_is_failure(state))
        return "✗";
    if (state == PB__STATE__STATE_OK)
        return "✓";
    return state > PB__STATE__STATE_OK ? "-" : "•";
}

static void draw_running(Pen *pen, const Job *job) {
    const Usage *usage = &job->usage;
    uint64_t ran = job->record->ran_ns + clock_now() - job->read_at;
    char percent[16] = "-";

    if (usage->has_percent)
        snprintf(percent, sizeof(percent), "%u%%", usage->percent);
    if (job->record->paused)
        pen_column(pen, COLOUR_YELLOW, TIME_WIDTH, "paused");
    else
        pen_column(pen, COLOUR_CYAN, TIME_WIDTH,
                   ran < NS_PER_S ? "0s" : duration_format(ran - ran % NS_PER_S).text);
    pen_column(pen, COLOUR_PLAIN, CPU_WIDTH, percent);
    pen_column(pen, COLOUR_PLAIN, MEMORY_WIDTH,
               usage->memory ? size_format(usage->memory).text : "-");
}

static DurationText time_until(uint64_t at) {
    uint64_t now = clock_read(CLOCK_REALTIME);
    return duration_format(roundup(MAX(at, now + 1) - now, NS_PER_S));
}

static void draw_failing(Pen *pen, const Pb__Record *record) {
    char result[32] = "failed";

    if (record->has_exit_code_case)
        snprintf(result, sizeof(result), "failed %d", record->exit_code);
    pen_column(pen, COLOUR_PLAIN, TIME_WIDTH,
               record->next_at ? time_until(record->next_at).text : "-");
    pen_column(pen, COLOUR_PLAIN, COUNT_WIDTH, reference_of(record->attempt).text);
    pen_column(pen, COLOUR_RED, -STATE_WIDTH, result);
}

static void draw_schedule(Pen *pen, Job *job) {
    const Pb__Record *record = job->record;
    bool has_time = record->next_at && !record->paused;
    Strip *strip = &job->strip;
    size_t shown = MIN(strip->count, (size_t)strip_width(pen));

    if (record->paused)
        pen_column(pen, COLOUR_YELLOW, -QUEUE_WIDTH, "paused");
    else
        pen_column(pen, COLOUR_PLAIN, -QUEUE_WIDTH,
                   has_time ? time_brief(record->next_at).text : "-");
    pen_column(pen, COLOUR_PLAIN, TIME_WIDTH, has_time ? time_until(record->next_at).text : "-");
    strip->wanted = true;
    for (size_t i = strip->count - shown; i < strip->count; i++)
        pen_repeat(pen, state_colour(strip->states[i]), state_glyph(strip->states[i]), 1);
    pen_repeat(pen, COLOUR_PLAIN, " ", strip_width(pen) - (int)shown + 1);
    pen_print(pen, COLOUR_MAGENTA, "%.*s  ", BYTES_ARGS(record->trigger));
}

static void draw_state(Pen *pen, const Pb__Record *record) {
    EnumName name = enum_name(&pb__state__descriptor, (int)record->state);
    char state[64];

    if (record->state == PB__STATE__STATE_FAILED && record->has_exit_code_case)
        snprintf(state, sizeof(state), "%s %d", name.text, record->exit_code);
    else
        snprintf(state, sizeof(state), "%s", record->paused ? "paused" : name.text);
    pen_column(pen, COLOUR_PLAIN, TIME_WIDTH,
               time_brief(record_has_ended(record) ? record->ended_at : record->added_at).text);
    pen_column(pen, record->paused ? COLOUR_YELLOW : state_colour(record->state), -STATE_WIDTH,
               state);
}

void row_draw_job(Pen pen, Job *job) {
    const Pb__Record *record = job->record;
    Section section = job_section(job);
    bool columns_say_all = section == SECTION_SCHEDULES || section == SECTION_FAILING;

    pen_column(&pen, COLOUR_DIM, ID_WIDTH, reference_of(job->id).text);
    pen_column(&pen, COLOUR_PLAIN, -name_width(&pen), *record->name ? record->name : "-");
    if (section != SECTION_SCHEDULES)
        pen_column(&pen, COLOUR_BLUE, -QUEUE_WIDTH, *record->queue ? record->queue : "-");
    if (section == SECTION_SCHEDULES)
        draw_schedule(&pen, job);
    else if (section == SECTION_RUNNING)
        draw_running(&pen, job);
    else if (section == SECTION_FAILING)
        draw_failing(&pen, record);
    else
        draw_state(&pen, record);
    if (record->has_progress_case) /* ahead of the data, which may fill the line */
        pen_print(&pen, COLOUR_GREEN, "%s  ", remark_on(record).text);
    pen_write(&pen, COLOUR_PLAIN, job->command);
    if (!columns_say_all && !record->has_progress_case && pen.end - pen.x > TIME_WIDTH)
        pen_print(&pen, COLOUR_DIM, "  %s", remark_on(record).text);
    pen_fill(&pen, COLOUR_PLAIN, " ");
}
