/*
 * Time zones, from the C library. It knows one zone at a time, the one in $TZ, so this module
 * borrows that variable. Threads take turns at it, and libphase is built without it.
 */
#pragma once

#include <limits.h>

#include "common/fault.h"
#include "proto/limits.h"

enum {
    MINUTE = 60,
    HOUR = 60 * MINUTE,
    DAY = 24 * HOUR,
};

/* What a clock on the wall shows, as seconds since it showed 1970. gmtime_r() takes it apart. */
typedef time_t Civil;

typedef struct Zone {
    char name[LIMIT_ZONE + 1]; /* a value for $TZ; empty for the system's zone */
} Zone;

/* Around all other calls, and while there is one thread. The second puts the environment back. */
int zones_open(void);
void zones_close(void);

/* The zone that a person has `chosen` or, if that is empty, the one that $TZ's value stands for. */
int zone_find(const char *chosen, const char *variable, Zone *ret, Fault *fault);

/* The file that holds the zone's rules, or would. */
void zone_path(const Zone *zone, char path[static PATH_MAX]);

/* What has been read from the zones' files is remembered until this is called. */
void zones_forget(void);

/* A zone that is always so many seconds ahead of UTC. */
Zone zone_fixed(long offset);

/* Reads "+02", "-0330" or "+05:45". Returns its end, or NULL. */
const char *zone_read_offset(const char *text, long *ret);

/* Seconds ahead of UTC. */
long zone_offset(const Zone *zone, time_t at);

/* The offset that the zone calls by that name, such as "CEST", in the year after `from`. */
bool zone_find_abbreviation(const Zone *zone, const char *name, size_t length, time_t from,
                            long *ret);

/* When the offset first differs from that at `from`, or else `limit`. */
time_t zone_steady_until(const Zone *zone, time_t from, time_t limit);

/* When the clocks first show that time or, if they skip it, when the gap ends. */
time_t zone_instant(const Zone *zone, Civil civil);

typedef struct ZoneTime {
    char text[64];
} ZoneTime;

/* RFC 3339, with a fraction only if there is one. */
ZoneTime zone_format(const Zone *zone, uint64_t at);
