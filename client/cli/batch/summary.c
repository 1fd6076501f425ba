#include "cli/batch/summary.h"

#include <inttypes.h>
#include <stdio.h>

#include "cli/die.h"
#include "cli/output/record.h"

static char *describe_failure(const Pb__Record *record) {
    char *command = record_command(record), *line;

    if (asprintf(&line, "job %" PRIu64 " %s%s%s: %s", record->id,
                 record_ending(record, record->state).text, *record->reason ? ": " : "",
                 record->reason, command) < 0)
        must(NULL);
    free(command);
    return line;
}

void summary_add(Summary *summary, const Pb__Record *record) {
    if (record->state == PB__STATE__STATE_OK) {
        summary->ok++;
    } else if (state_is_failure(record->state)) {
        if (summary->failed < SUMMARY_NAMED)
            summary->failures[summary->failed] = describe_failure(record);
        summary->failed++;
    } else if (record->state == PB__STATE__STATE_SKIPPED) {
        if (summary->skipped++ == 0)
            summary->why_skipped = must(strdup(record->reason));
    } else {
        summary->cancelled++;
    }
}

static char *add_count(char *end, uint64_t count, const char *state) {
    return count > 0 ? end + sprintf(end, ", %" PRIu64 " %s", count, state) : end;
}

void summary_finish(Summary *summary) {
    char counts[128] = "";

    for (size_t i = 0; i < MIN(summary->failed, SUMMARY_NAMED); i++) {
        complain("%s", summary->failures[i]);
        free(summary->failures[i]);
    }
    if (summary->failed > SUMMARY_NAMED)
        complain("and %" PRIu64 " more; see 'phasectl list --failed'",
                 summary->failed - SUMMARY_NAMED);
    if (summary->why_skipped && *summary->why_skipped)
        complain("skipped: %s", summary->why_skipped);
    free(summary->why_skipped);

    char *end = add_count(counts, summary->failed, "failed");
    end = add_count(end, summary->skipped, "skipped");
    add_count(end, summary->cancelled, "cancelled");
    if (*counts)
        complain("%" PRIu64 " ok%s", summary->ok, counts);
}
