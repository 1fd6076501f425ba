#include "common/calendar/cron.h"
#include "tests/fuzz/calendar.h"

enum {
    FIRINGS = 3
};

/* Finding the next time and counting times are separate code, so each checks the other. */
static void check(const char *text, const Zone *zone, uint64_t now) {
    Cron cron;
    Fault fault;

    int r = cron_parse(text, now, &cron, &fault);
    if (r == -ERANGE || !accepted(r, &fault) || cron.at_boot)
        return;
    for (int i = 0; i < FIRINGS; i++) {
        uint64_t next = cron_next(&cron, zone, now);
        assert(next > now);
        assert(cron_next(&cron, zone, now + (next - now) / 2) == next);
        assert(cron_next(&cron, zone, next - 1) == next);
        assert(cron_count(&cron, zone, now, next - 1) == 0);
        assert(cron_count(&cron, zone, next - 1, next) >=
               1); /* a gap's times all fire at its end */
        now = next;
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    return calendar_try(data, size, check);
}
