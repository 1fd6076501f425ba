#include "top/view.h"

#include "cli/die.h"

static void add_queues(View *view) {
    const Feed *feed = view->feed;

    for (size_t i = 0; feed->status && i < feed->status->n_queues; i++)
        if (strcasestr(feed->queues[i].status->name, feed->filter))
            view->rows[view->count++] = (Row){SECTION_QUEUES, .queue = &feed->queues[i]};
}

/* Of those that have ended, the latest comes first. */
static uint64_t rank(const Row *row) {
    const Pb__Record *record = row->job->record;

    return row->section >= SECTION_FAILED ? UINT64_MAX - record->ended_at : record->id;
}

static int compare_rows(const void *left, const void *right) {
    return (rank(left) > rank(right)) - (rank(left) < rank(right));
}

static void add_jobs(View *view, Section section) {
    const Feed *feed = view->feed;
    size_t start = view->count;

    if (!feed->status) /* the first listing is under way, and the selection would stick too soon */
        return;
    for (size_t i = 0; i < feed->jobs.count; i++) {
        Job *job = &feed->jobs.all[i];
        if (job->record && job_section(job) == section &&
            record_matches(job->record, job->command, feed->filter))
            view->rows[view->count++] = (Row){section, .job = job};
    }
    qsort(view->rows + start, view->count - start, sizeof(Row), compare_rows);
}

static size_t find_selection(const View *view) {
    for (size_t i = 0; i < view->count; i++) {
        const Row *row = &view->rows[i];
        if (row->job && row->job->id == view->selected_job)
            return i;
        if (row->queue && view->chosen && view->selected_queue &&
            strcmp(row->queue->status->name, view->selected_queue) == 0)
            return i;
    }
    return view->chosen ? view->selected : view->starts[SECTION_RUNNING];
}

void view_arrange(View *view) {
    const Feed *feed = view->feed;
    size_t most = feed->jobs.count + (feed->status ? feed->status->n_queues : 0);

    view->rows = must(reallocarray(view->rows, most + 1, sizeof(Row)));
    view->count = 0;
    add_queues(view);
    for (Section section = SECTION_RUNNING; section < SECTION_COUNT; section++) {
        view->starts[section] = view->count;
        add_jobs(view, section);
    }
    view->starts[SECTION_COUNT] = view->count;
    view_select(view, find_selection(view));
}

void view_select(View *view, size_t place) {
    view->selected = view->count > 0 ? MIN(place, view->count - 1) : 0;

    Row row = view_selection(view);
    uint64_t job = row.job ? row.job->id : 0;
    if (job != view->selected_job)
        view->log_end = 0;
    view->selected_job = job;
    free(view->selected_queue);
    view->selected_queue = row.queue ? must(strdup(row.queue->status->name)) : NULL;
}

Row view_selection(const View *view) {
    return view->count > 0 ? view->rows[view->selected] : (Row){0};
}

void view_free(View *view) {
    free(view->rows);
    free(view->selected_queue);
}
