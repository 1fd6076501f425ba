#include "common/calendar/moment.h"
#include "tests/fuzz/calendar.h"

static void check(const char *text, const Zone *zone, uint64_t now) {
    uint64_t at, again;
    Fault fault;

    if (!accepted(moment_parse(text, zone, now, &at, &fault), &fault))
        return;

    bool can_wait = at < now ? now - at < LIMIT_TIME_PAST : at - now <= LIMIT_DURATION;
    assert(accepted(moment_parse_future(text, zone, now, &again, &fault), &fault) == can_wait);
    assert(again == (can_wait ? MAX(at, now) : at));

    /* The last hours of 2399 can be in 2400 elsewhere. */
    ZoneTime shown = zone_format(zone, at);
    if (strncmp(shown.text, "2400-01-0", 9) != 0)
        assert(moment_parse(shown.text, zone, now, &again, &fault) == 0 && again == at);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    return calendar_try(data, size, check);
}
