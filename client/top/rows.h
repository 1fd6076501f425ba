/* The lines of the list. */
#pragma once

#include "top/feed.h"
#include "top/screen.h"

/* `count` is as it should be read: "3", or "1-4 of 90". */
void row_draw_heading(Pen pen, Section section, const char *count);
void row_draw_queue(Pen pen, const Queue *queue);
void row_draw_job(Pen pen, Job *job);
