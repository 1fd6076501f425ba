/* What is selected, and what the screen shows. */
#pragma once

#include "top/feed.h"

typedef enum Mode {
    MODE_LIST,
    MODE_FILTER,
    MODE_CONFIRM,
    MODE_LOG,
    MODE_HELP,
} Mode;

/* A queue or a job. It points into the feed, so it lasts until that advances. */
typedef struct Row {
    Section section;
    const Queue *queue;
    Job *job;
} Row;

typedef struct View {
    Feed *feed;
    Mode mode;

    Row *rows; /* section by section */
    size_t count, starts[SECTION_COUNT + 1];
    size_t scrolled[SECTION_COUNT];

    /* The selection stays with its job or queue when the rows move. */
    size_t selected;
    bool chosen; /* by the user, and not just for being first */
    uint64_t selected_job;
    char *selected_queue;

    uint64_t doomed;  /* the job that MODE_CONFIRM asks about */
    uint64_t log_end; /* the line after the last on view, or 0 to follow the log */
} View;

/* Makes the rows from the feed, and finds the selection among them. */
void view_arrange(View *view);
void view_select(View *view, size_t place);

/* It has neither a job nor a queue if there are no rows. */
Row view_selection(const View *view);
void view_free(View *view);
