#include "cli/work/report.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/die.h"
#include "common/duration.h"

#define BLANKS " \t\r"

/* 0.25, 25% or 1/4 */
static int take_progress(Report *report, const char *text, Fault *fault) {
    char *end;
    double done = strtod(text, &end), total = 1;
    bool has_number = end != text;

    if (*end == '%') {
        total = 100;
        end++;
    } else if (*end == '/') {
        total = strtod(end + 1, &end);
    }
    if (!has_number || *end || !(total > 0 && done / total >= 0 && done / total <= 1))
        return fault_set(fault, EINVAL, "progress is from 0 to 1, such as 0.25, 25%% or 1/4");
    report->progress = done / total;
    return 0;
}

static int take(Report *report, const char *word, const char *value, Fault *fault) {
    uint64_t delay;

    if (strcasecmp(word, "progress") == 0)
        return take_progress(report, value, fault);
    if (strcasecmp(word, "reason") == 0) {
        snprintf(report->reason, sizeof(report->reason), "%s", value);
    } else if (strcasecmp(word, "no-retry") == 0 && !*value) {
        report->no_retry = true;
    } else if (strcasecmp(word, "retry-after") == 0) {
        if (duration_parse(value, &delay, fault) < 0)
            return -fault->number;
        report->retry_after = delay;
        report->has_retry_after = true;
    } else {
        return fault_set(fault, EINVAL,
                         "a line is progress N, reason TEXT, retry-after DURATION or no-retry");
    }
    return 0;
}

static void end_line(ReportReader *reader) {
    size_t length = reader->length;
    Fault fault;

    while (length > 0 && strchr(BLANKS, reader->line[length - 1]))
        length--;
    reader->line[length] = '\0';
    reader->length = 0;

    char *word = reader->line + strspn(reader->line, BLANKS);
    char *word_end = word + strcspn(word, BLANKS);
    const char *value = word_end + strspn(word_end, BLANKS);
    *word_end = '\0';
    if (*word && take(reader->report, word, value, &fault) < 0)
        complain("message %" PRIu64 ": ignoring \"%.40s%s%.40s\" in $PHASE_REPORT: %s", reader->job,
                 word, *value ? " " : "", value, fault.message);
}

void report_read(ReportReader *reader) {
    char bytes[64 * KIB]; /* all that a pipe holds */

    ssize_t size = TEMP_FAILURE_RETRY(read(reader->fd, bytes, sizeof(bytes)));
    for (ssize_t i = 0; i < size; i++) {
        if (bytes[i] == '\n')
            end_line(reader);
        else if (reader->length < sizeof(reader->line) - 1)
            reader->line[reader->length++] = bytes[i];
    }
}

void report_read_rest(ReportReader *reader) {
    report_read(reader);
    end_line(reader);
}
