#include "cli/output/progress.h"

#include <inttypes.h>
#include <string.h>

#include "cli/output/text.h"
#include "common/clock.h"
#include "common/duration.h"
#include "common/macros.h"

#define PERIOD (200 * NS_PER_MS)
#define ERASE_REST "\033[K"

enum {
    BAR_WIDEST = 30
};

Progress progress_start(void) {
    return (Progress){.wanted = text_can_draw(STDERR_FILENO), .due = clock_now() + PERIOD};
}

int progress_delay(const Progress *progress) {
    uint64_t now = clock_now();
    return progress->wanted ? (int)howmany(MAX(progress->due, now) - now, NS_PER_MS) : -1;
}

static void draw_bar(FILE *line, const Progress *progress, size_t width) {
    for (size_t i = 0; i < width; i++)
        fputs(i < width * progress->done / MAX(progress->total, 1) ? "█" : "░", line);
}

static void draw_counts(FILE *line, const Progress *progress, uint64_t elapsed) {
    uint64_t paced = progress->done - progress->first_done;

    fprintf(line, " %" PRIu64 "/%" PRIu64 " ended", progress->done, progress->total);
    if (progress->failed > 0)
        fprintf(line, ", %" PRIu64 " not ok", progress->failed);
    if (paced > 0) {
        uint64_t left = elapsed / paced * (progress->total - progress->done);
        fprintf(line, ", about %s left", duration_format(roundup(left + 1, NS_PER_S)).text);
    }
}

void progress_draw(Progress *progress) {
    uint64_t now = clock_now();
    pid_t foreground = tcgetpgrp(STDERR_FILENO);
    size_t columns = text_columns(STDERR_FILENO);
    char text[256];

    progress->due = now + PERIOD;
    if (!progress->first_drawn) {
        progress->first_drawn = now;
        progress->first_done = progress->done;
    }
    if (foreground > 0 && foreground != getpgrp())
        return;
    FILE *line = fmemopen(text, sizeof(text), "w");
    if (!line)
        return;
    draw_bar(line, progress, MIN(columns / 3, BAR_WIDEST));
    draw_counts(line, progress, now - progress->first_drawn);
    fclose(line);

    fputc('\r', stderr);
    text_print(stderr, text, strlen(text), columns - 1);
    fputs(ERASE_REST, stderr);
    fflush(stderr);
    progress->shown = true;
}

void progress_erase(Progress *progress) {
    if (progress->shown) {
        fputs("\r" ERASE_REST, stderr);
        fflush(stderr);
    }
    progress->shown = false;
}
