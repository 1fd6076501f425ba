#include "top/draw.h"

#include <curses.h>
#include <inttypes.h>

#include "cli/output/remark.h"
#include "common/clock.h"
#include "common/duration.h"
#include "common/size.h"
#include "top/rows.h"

enum {
    HEADER_LINES = 2,
    LEAST_LINES = 10,
    LEAST_COLUMNS = 40,
    SIDE_BY_SIDE = 170, /* columns from which the log is beside the list */
    ROOMY_COLUMNS = 140,
    ROOMY_LINES = 28,
};

/* ---- The header ---- */

static void draw_count(Pen *pen, Colour colour, uint64_t count, const char *what) {
    pen_print(pen, count ? colour : COLOUR_DIM, "  %" PRIu64 " %s", count, what);
}

/* Each phase's share of the time that the loop has worked. */
static void draw_phases(Pen *pen, const Pb__PhaseTimes *times) {
    static const char *const names[] = {"timers", "pending", "prepare", "poll", "check", "close"};
    const uint64_t spent[] = {times->timers_ns, times->pending_ns, times->prepare_ns,
                              times->poll_ns,   times->check_ns,   times->close_ns};
    uint64_t total = 1;

    for (size_t i = 0; i < ARRAY_SIZE(spent); i++)
        total += spent[i];
    for (size_t i = 0; i < ARRAY_SIZE(spent); i++) {
        pen_print(pen, COLOUR_DIM, "%s ", names[i]);
        pen_print(pen, COLOUR_PLAIN, "%.0f%% ", 100.0 * (double)spent[i] / (double)total);
        if (pen->end >= ROOMY_COLUMNS)
            pen_print(pen, COLOUR_DIM, "(%s) ", duration_format(spent[i]).text);
        pen->x++;
    }
}

static void draw_header(const Feed *feed, Area area) {
    const Pb__DaemonStatus *status = feed->status;
    Pen pen = pen_at(area, 0);

    pen_write(&pen, COLOUR_BOLD, "phased");
    if (!status)
        return;
    if (!feed->connected) {
        pen_write(&pen, COLOUR_RED, "  The daemon has stopped. Waiting for it to come back.");
        return;
    }
    const Pb__StoredCounts *jobs = status->stored;
    uint64_t uptime = status->uptime_ns + clock_now() - feed->status_at;
    pen_print(&pen, COLOUR_DIM, " up %s", duration_format(roundup(uptime, NS_PER_S)).text);
    draw_count(&pen, COLOUR_CYAN, jobs->running, "running");
    draw_count(&pen, COLOUR_PLAIN, jobs->queued, "queued");
    draw_count(&pen, COLOUR_PLAIN, jobs->waiting, "waiting");
    draw_count(&pen, COLOUR_GREEN, jobs->ok, "ok");
    draw_count(&pen, COLOUR_RED, jobs->failed + jobs->timeout + jobs->interrupted, "failed");

    pen = pen_at(area, 1);
    draw_phases(&pen, status->phases);
    pen_write(&pen, COLOUR_DIM, "lag ");
    pen_write(&pen, COLOUR_PLAIN,
              status->loop_lag->count ? duration_format(status->loop_lag->p99_ns).text : "-");
}

/* ---- The list ---- */

static size_t section_size(const View *view, Section section) {
    return view->starts[section + 1] - view->starts[section];
}

/* Lines go round the sections, from the selected one on. A first row needs a heading too. */
static void share_lines(const View *view, int lines, int gap, size_t shown[static SECTION_COUNT]) {
    Section first = view_selection(view).section;

    lines += gap;
    for (bool gave = true; gave; first = SECTION_QUEUES) {
        gave = false;
        for (unsigned i = 0; i < SECTION_COUNT; i++) {
            Section section = (first + i) % SECTION_COUNT;
            int needed = shown[section] ? 1 : 2 + gap;
            size_t rows = section == SECTION_RUNNING && shown[section] ? 3 : 1;
            for (; rows > 0 && shown[section] < section_size(view, section) && needed <= lines;
                 rows--) {
                shown[section]++;
                lines -= needed;
                gave = true;
            }
        }
    }
}

static size_t scroll_to_selection(View *view, Section section, size_t shown) {
    size_t top = MIN(view->scrolled[section], section_size(view, section) - shown);

    if (view_selection(view).section != section) {
        top = 0;
    } else {
        size_t place = view->selected - view->starts[section];
        top = MIN(top, place);
        if (place >= top + shown)
            top = place + 1 - shown;
    }
    view->scrolled[section] = top;
    return top;
}

static void draw_list(View *view, Area area) {
    size_t shown[SECTION_COUNT] = {0};
    int line = 0, gap = area.height >= ROOMY_LINES;

    share_lines(view, area.height, gap, shown);
    for (Section section = 0; section < SECTION_COUNT; section++) {
        if (shown[section] == 0)
            continue;
        size_t top = scroll_to_selection(view, section, shown[section]);
        size_t total = section_size(view, section);
        char count[64];

        if (view->feed->found[section] > LIMIT_TOP_JOBS && view->mode != MODE_FILTER)
            total = view->feed->found[section];
        snprintf(count, sizeof(count), shown[section] < total ? "%zu of %zu" : "%zu",
                 shown[section], total);
        row_draw_heading(pen_at(area, line++), section, count);
        for (size_t i = 0; i < shown[section]; i++) {
            size_t place = view->starts[section] + top + i;
            Pen pen = pen_at(area, line++);
            pen.reversed = place == view->selected;
            if (view->rows[place].job)
                row_draw_job(pen, view->rows[place].job);
            else
                row_draw_queue(pen, view->rows[place].queue);
        }
        line += gap;
    }
    if (view->starts[SECTION_RUNNING] == view->count && view->feed->connected) {
        Pen pen = pen_at(area, MIN(line + 1, area.height - 1));
        pen_write(&pen, COLOUR_DIM,
                  *view->feed->filter ? "No job matches the filter."
                                      : "Nothing runs or waits. Try: phasectl add -- sleep 10");
    }
}

/* ---- The log ---- */

/* Wraps it from `top` on, which may be above the area, and returns how many lines that takes. */
static int draw_wrapped(const Line *text, Area area, int top) {
    int line = top;
    Pen pen = pen_at(area, line);

    for (size_t i = 0; i < text->length; i++) {
        int width = wcwidth(text->cells[i].character);
        if (pen.x + width > pen.end)
            pen = pen_at(area, ++line);
        if (line >= 0 && line < area.height)
            pen_cell(&pen, text->cells[i]);
        else
            pen.x += width;
    }
    return line - top + 1;
}

static void draw_log_text(View *view, Area area) {
    const Scrollback *log = &view->feed->log;
    uint64_t first = scrollback_first(log), end = scrollback_end(log);
    int used = 0;

    /* Scrolling stops where the first line is at the top, and follows again from the bottom. */
    uint64_t least = first;
    while (least < end && used < area.height)
        used += draw_wrapped(scrollback_line(log, least++), area, area.height);
    if (view->log_end)
        view->log_end = MAX(view->log_end, least);
    if (view->log_end >= end)
        view->log_end = 0;
    if (view->log_end)
        end = view->log_end;

    uint64_t number = end;
    for (used = 0; number > first && used < area.height;)
        used += draw_wrapped(scrollback_line(log, --number), area, area.height);
    for (int line = MIN(0, area.height - used); number < end; number++)
        line += draw_wrapped(scrollback_line(log, number), area, line);
}

static void draw_log(View *view, Area area) {
    const Job *job = view_selection(view).job;
    Pen pen = pen_at(area, 0);

    pen_repeat(&pen, COLOUR_DIM, "─", 2);
    if (job) {
        const Pb__Record *record = job->record;
        Remark remark = remark_on(record);
        pen_print(&pen, COLOUR_BOLD, " Log of %" PRIu64 "%s%s ", job->id, *record->name ? " " : "",
                  record->name);
        if (record->assigned.len > 0)
            pen_print(&pen, COLOUR_BLUE, "%.*s ", BYTES_ARGS(record->assigned));
        if (record->has_peak_memory_case)
            pen_print(&pen, COLOUR_DIM, "cpu %s, peak %s ",
                      duration_format(record->cpu_time_ns).text,
                      size_format(record->peak_memory).text);
        if (*remark.text)
            pen_print(&pen, remark.tells_of_failure ? COLOUR_RED : COLOUR_DIM, "%s ", remark.text);
        draw_log_text(view, (Area){area.y + 1, area.x, area.height - 1, area.width});
    } else {
        pen_write(&pen, COLOUR_DIM, " Select a job to see its log ");
    }
    pen_fill(&pen, COLOUR_DIM, "─");
}

/* ---- Keys ---- */

static void draw_help(Area area) {
    static const char *const keys[][2] = {
        {"↑ ↓  k j", "Select a job or a queue, or scroll the log"},
        {"PgUp PgDn", "The same, a page at a time"},
        {"Home End  g G", "The first or the last"},
        {"Tab", "The next section; with Shift, the one before"},
        {"Enter", "The log on the whole screen, and back"},
        {"/", "Filter by id, name, queue, state or command"},
        {"Esc", "Go back, or clear the filter"},
        {"c", "Cancel the job, after asking"},
        {"r", "Retry a job that has ended"},
        {"p", "Pause or resume the job or the queue"},
        {"s", "Start a waiting job, or a run of a schedule, now"},
        {"?", "This list"},
        {"q", "Quit; the jobs go on"},
    };

    for (int i = 0; i < (int)ARRAY_SIZE(keys) && i + 1 < area.height; i++) {
        Pen pen = pen_at(area, i + 1);
        pen_column(&pen, COLOUR_CYAN, 15, keys[i][0]);
        pen_print(&pen, COLOUR_PLAIN, " %s", keys[i][1]);
    }
}

static void draw_footer(const View *view, Pen pen) {
    static const char *const hints[][2] = {
        {"?", "keys"},  {"/", "filter"}, {"Enter", "log"}, {"c", "cancel"},
        {"r", "retry"}, {"p", "pause"},  {"s", "start"},   {"q", "quit"},
    };
    const Feed *feed = view->feed;

    if (view->mode == MODE_FILTER) {
        pen_print(&pen, COLOUR_BOLD, "Filter: %s▏", feed->filter);
    } else if (view->mode == MODE_CONFIRM) {
        pen_print(&pen, COLOUR_YELLOW, "Cancel job %" PRIu64 "? (y/n)", view->doomed);
    } else if (view->mode == MODE_HELP) {
        pen_write(&pen, COLOUR_DIM, "Any key goes back.");
    } else if (*feed->notice) {
        pen_write(&pen, feed->notice_is_error ? COLOUR_RED : COLOUR_GREEN, feed->notice);
    } else {
        if (*feed->filter)
            pen_print(&pen, COLOUR_YELLOW, "/%s  ", feed->filter);
        for (size_t i = 0; i < ARRAY_SIZE(hints); i++) {
            bool goes_back = view->mode == MODE_LOG && strcmp(hints[i][0], "Enter") == 0;
            pen_write(&pen, COLOUR_CYAN, hints[i][0]);
            pen_print(&pen, COLOUR_DIM, " %s  ", goes_back ? "back" : hints[i][1]);
        }
    }
}

static void draw_body(View *view, Area body) {
    Area list = body, log = body;

    if (view->mode == MODE_HELP) {
        draw_help(body);
        return;
    }
    if (view->mode == MODE_LOG) {
        draw_log(view, body);
        return;
    }
    if (body.width >= SIDE_BY_SIDE) {
        list.y++;
        list.height--;
        list.width = body.width * 3 / 5;
        log = (Area){list.y, list.width + 2, list.height, body.width - list.width - 2};
    } else {
        int needed = (int)view->count + 2 * SECTION_COUNT;
        int log_lines = feed_has_log(view->feed) ? body.height / 4 : 0;
        list.height = MIN(needed, body.height - log_lines - 1);
        log.y += list.height;
        log.height -= list.height;
    }
    draw_list(view, list);
    draw_log(view, log);
}

void draw(View *view) {
    Area all = {0, 0, LINES, COLS};

    erase();
    if (LINES < LEAST_LINES || COLS < LEAST_COLUMNS) {
        Pen pen = pen_at(all, 0);
        pen_write(&pen, COLOUR_PLAIN, "Too small");
    } else {
        draw_header(view->feed, all);
        draw_body(view, (Area){HEADER_LINES, 0, LINES - HEADER_LINES - 1, COLS});
        draw_footer(view, pen_at(all, LINES - 1));
    }
    refresh();
}
