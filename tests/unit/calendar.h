/* What the tests of common/calendar share. */
#pragma once

#include "common/calendar/moment.h"
#include "tests/unit/suite.h"

static inline Zone zone_named(const char *name) {
    Zone zone;
    Fault fault = {0};
    ck_assert_msg(zone_find(name, "", &zone, &fault) == 0, "%s", fault.message);
    return zone;
}

static inline uint64_t time_in(const Zone *zone, const char *text, uint64_t now) {
    uint64_t at = 0;
    Fault fault = {0};
    ck_assert_msg(moment_parse(text, zone, now, &at, &fault) == 0, "%s", fault.message);
    return at;
}

#define TEXTS(...) ((const char *const[]){__VA_ARGS__, NULL})
