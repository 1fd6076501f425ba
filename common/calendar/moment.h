/* Points in time as people type them. All numbers are nanoseconds since 1970. */
#pragma once

#include "common/calendar/zone.h"

/*
 * "17:30", "5 pm", "tomorrow 09:00", "Fri noon", "now + 1h", "1 Mar 2027", RFC 3339 or
 * "@1800000000". One that leaves out the day, the week or the year is its first occurrence after
 * `now`. Any may be followed by an interval, as in "4pm + 3 days".
 */
int moment_parse(const char *text, const Zone *zone, uint64_t now, uint64_t *ret, Fault *fault);

/* The same, but it refuses a time that has passed, or that is further off than a timer can wait.
 * One that has only just passed is `now`. */
int moment_parse_future(const char *text, const Zone *zone, uint64_t now, uint64_t *ret,
                        Fault *fault);
