/* An input for the calendar: a byte that picks a zone, four for the present, and then the text. */
#pragma once

#include "common/calendar/zone.h"
#include "tests/fuzz/fuzz.h"

typedef void CalendarCheck(const char *text, const Zone *zone, uint64_t now);

static inline int calendar_try(const uint8_t *data, size_t size, CalendarCheck *check) {
    /* Their clocks have jumped by half an hour, two hours or a day, at midnight, or by seconds. */
    static const char *const names[] = {
        "UTC",          "Europe/Berlin",     "America/New_York", "Australia/Lord_Howe",
        "Pacific/Apia", "America/Sao_Paulo", "Antarctica/Troll", "Africa/Monrovia"};
    static Zone zones[ARRAY_SIZE(names)];
    uint32_t second;
    Fault fault;

    if (!*zones[0].name) {
        assert(zones_open() == 0);
        for (size_t i = 0; i < ARRAY_SIZE(names); i++)
            assert(zone_find(names[i], "", &zones[i], &fault) == 0);
    }
    if (size < 1 + sizeof(second))
        return 0;
    memcpy(&second, data + 1, sizeof(second));
    char *text = text_of(data + 1 + sizeof(second), size - 1 - sizeof(second));
    check(text, &zones[data[0] % ARRAY_SIZE(zones)], second * NS_PER_S);
    free(text);
    return 0;
}
