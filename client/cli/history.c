#include "cli/history.h"

#include <inttypes.h>
#include <stdio.h>

#include "cli/die.h"
#include "cli/events.h"
#include "proto/reference.h"

static const Pb__Event *unpack(const Pb__PastEvent *past, Arena *arena) {
    const Pb__Event *event;
    if (message_unpack(past->event, &pb__event__descriptor, arena, &event) != 0)
        die("cannot read event %" PRIu64 " of the plan", past->seq);
    return event;
}

/* Whether none was missing before these. */
static bool print_page(EventPrinter *printer, const Pb__Event *page) {
    bool whole = true;
    Arena arena = {0};

    for (size_t i = 0; printer->seq == 0 && i < page->n_history; i++)
        events_expect(printer, unpack(page->history[i], &arena)->name);
    for (size_t i = 0; i < page->n_history; i++) {
        const Pb__PastEvent *past = page->history[i];
        if (past->seq > printer->seq + 1) {
            complain("the log was cut: events %" PRIu64 " to %" PRIu64 " have been dropped",
                     printer->seq + 1, past->seq - 1);
            whole = false;
        }
        if (past->seq <= printer->seq)
            continue;
        printer->seq = past->seq - 1;
        events_print(printer, unpack(past, &arena));
    }
    arena_free(&arena);
    return whole;
}

int history_print(Connection *connection, uint64_t job, bool follow, bool json) {
    Pb__History history = PB__HISTORY__INIT;
    EventPrinter printer = {.json = json};
    bool whole = true;
    Reference reference = reference_of(job);

    history.job = reference.text;
    history.follow = follow;
    Pb__Job *request = JOB(HISTORY, history, &history);
    const Pb__Event *page = session_ask(connection, request);
    whole &= print_page(&printer, page);
    while (!page->last) {
        /* A new daemon begins with the oldest event, and print_page() skips what it has had. */
        page = session_try_answer(connection) ?: session_ask(connection, request);
        whole &= print_page(&printer, page);
    }
    return whole ? EXIT_SUCCESS : EXIT_FAILURE;
}
