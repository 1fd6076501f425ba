#include "common/calendar/zone.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <regex.h>
#include <stdio.h>
#include <string.h>

#include "common/map.h"

#define ASSIGNMENT "TZ="

enum {
    MOST_KNOWN_ZONES = 1024,
    KNOWN_DAYS = 128,
};

/* For $TZ, and for what is known. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void unlock(const int *unused) {
    pthread_mutex_unlock(&lock);
}

/* Until the end of the block. */
#define HOLD_LOCK() \
    const int held __attribute__((cleanup(unlock), unused)) = pthread_mutex_lock(&lock)

/* ---- What the C library has told ---- */

/* A day of UTC, in which the offset is taken to change at most once. */
typedef struct ZoneDay {
    time_t start;
    time_t change; /* when `after` takes over from `before`; 0 while the day is unknown */
    long before, after;
} ZoneDay;

/* glibc reads a zone's file whenever $TZ changes, and calls stat() for each use of the system's. */
typedef struct KnownZone {
    const char *key; /* in `asked` */
    Zone asked, found;
    bool is_found;
    ZoneDay days[KNOWN_DAYS];
} KnownZone;

static Map known_zones = {.compare = map_compare_names};

/* It lasts until the next call. NULL if memory has run out. */
static KnownZone *known_zone(const Zone *zone) {
    KnownZone *known = map_find_name(&known_zones, zone->name);
    if (known)
        return known;

    if (known_zones.count == MOST_KNOWN_ZONES)
        map_clear(&known_zones, free);
    known = calloc(1, sizeof(*known));
    if (!known)
        return NULL;
    known->asked = *zone;
    known->key = known->asked.name;
    if (map_add(&known_zones, known) == 0)
        return known;
    free(known);
    return NULL;
}

/* ---- The variable ---- */

/* It is rewritten in place, since setenv() may move `environ` under another thread's getenv(). */
static char entry[sizeof(ASSIGNMENT) + LIMIT_ZONE];
static char *displaced;

int zones_open(void) {
    char *value = getenv("TZ");
    displaced = value ? value - strlen(ASSIGNMENT) : NULL;
    memcpy(entry, ASSIGNMENT, sizeof(ASSIGNMENT));
    return putenv(entry) == 0 ? 0 : -errno;
}

void zones_close(void) {
    map_clear(&known_zones, free);
    memcpy(entry, ASSIGNMENT, sizeof(ASSIGNMENT));
    if (displaced)
        putenv(displaced);
    else
        unsetenv("TZ");
    tzset();
}

/* For the system's zone the entry takes another name: with no $TZ, glibc follows its changes. */
static void enter(const Zone *zone) {
    stpcpy(stpcpy(entry, *zone->name ? ASSIGNMENT : "NO_" ASSIGNMENT), zone->name);
    tzset();
}

/* glibc keeps a file's rules until another zone is named. */
void zones_forget(void) {
    HOLD_LOCK();
    map_clear(&known_zones, free);
    enter(&(Zone){"UTC0"});
}

/* ---- Names ---- */

static bool is_zone_file(const char *path) {
    char magic[4];
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    return fd >= 0 && pread(fd, magic, sizeof(magic), 0) == sizeof(magic) &&
           memcmp(magic, "TZif", sizeof(magic)) == 0;
}

/* Gives each part of the path, from `part` on, the letter case that it has on disk. */
static void match_case(char *path, char *part) {
    for (size_t length; *part; part += length + strspn(part + length, "/")) {
        length = strcspn(part, "/");
        part[-1] = '\0';
        DIR *folder = opendir(path);
        part[-1] = '/';
        if (!folder)
            return;
        for (const struct dirent *file; (file = readdir(folder));)
            if (strlen(file->d_name) == length && strncasecmp(file->d_name, part, length) == 0)
                memcpy(part, file->d_name, length);
        closedir(folder);
    }
}

void zone_path(const Zone *zone, char path[static PATH_MAX]) {
    const char *folder = getenv("TZDIR");

    if (!folder || !*folder)
        folder = "/usr/share/zoneinfo";
    if (!*zone->name)
        snprintf(path, PATH_MAX, "/etc/localtime");
    else if (*zone->name == '/')
        snprintf(path, PATH_MAX, "%s", zone->name);
    else
        stpcpy(stpcpy(mempcpy(path, folder, strnlen(folder, PATH_MAX / 2)), "/"), zone->name);
}

static bool find_file(Zone *zone) {
    char path[PATH_MAX], *name = zone->name;
    size_t length = strlen(name);

    zone_path(zone, path);
    if (is_zone_file(path))
        return true;
    if (*name == '/')
        return false;
    char *found = path + strlen(path) - length;
    match_case(path, found);
    if (!is_zone_file(path))
        return false;
    memcpy(name, found, length);
    return true;
}

#define RULE_NAME "([A-Za-z]{3,}|<[-+A-Za-z0-9]{3,}>)"
#define RULE_OFFSET "[-+]?([01]?[0-9]|2[0-4])(:[0-5][0-9]){0,2}"
#define RULE_DAY "(J?[0-9]{1,3}|M([1-9]|1[0-2])\\.[1-5]\\.[0-6])"
#define RULE_CHANGE "," RULE_DAY "(/[-+]?[0-9]{1,3}(:[0-5][0-9]){0,2})?"

/* POSIX's form, such as "CET-1CEST,M3.5.0,M10.5.0/3". */
static bool is_rule(const char *name) {
    static const char pattern[] = "^" RULE_NAME RULE_OFFSET "(" RULE_NAME "(" RULE_OFFSET
                                  ")?(" RULE_CHANGE RULE_CHANGE ")?)?$";
    static regex_t rule;
    static bool compiled;

    compiled = compiled || regcomp(&rule, pattern, REG_EXTENDED | REG_NOSUB) == 0;
    return compiled && regexec(&rule, name, 0, NULL, 0) == 0;
}

static const char *read_pair(const char *at, long *ret) {
    if (!isdigit((uint8_t)at[0]) || !isdigit((uint8_t)at[1]))
        return NULL;
    *ret = (at[0] - '0') * 10L + at[1] - '0';
    return at + 2;
}

const char *zone_read_offset(const char *text, long *ret) {
    long hours, minutes = 0;

    if (*text != '+' && *text != '-')
        return NULL;
    const char *end = read_pair(text + 1, &hours);
    if (!end)
        return NULL;
    const char *after_minutes = read_pair(*end == ':' ? end + 1 : end, &minutes);
    if (after_minutes)
        end = after_minutes;
    *ret = (hours * HOUR + minutes * MINUTE) * (*text == '-' ? -1 : 1);
    return hours < 24 && minutes < 60 ? end : NULL;
}

Zone zone_fixed(long offset) {
    Zone zone;
    snprintf(zone.name, sizeof(zone.name), "UTC%c%ld:%02ld", offset > 0 ? '-' : '+',
             labs(offset) / HOUR, labs(offset) % HOUR / MINUTE);
    return zone;
}

/* People mean east of Greenwich by "UTC+2", and POSIX means west. */
static bool has_doubtful_sign(const char *name) {
    return (strncasecmp(name, "UTC", 3) == 0 || strncasecmp(name, "GMT", 3) == 0) &&
           (name[3] == '+' || name[3] == '-') && strpbrk(name, "123456789");
}

/* Whether the name stands for a zone. If so, it is left as $TZ needs it. */
static bool resolve(Zone *zone) {
    if (!*zone->name || find_file(zone) || is_rule(zone->name))
        return true;
    if (strcasecmp(zone->name, "UTC") != 0 && strcasecmp(zone->name, "Z") != 0)
        return false;
    *zone = zone_fixed(0); /* these need no tzdata */
    return true;
}

static bool resolve_once(Zone *zone) {
    HOLD_LOCK();
    KnownZone *known = known_zone(zone);

    if (!known)
        return resolve(zone);
    if (!known->is_found) {
        known->found = *zone;
        known->is_found = resolve(&known->found);
    }
    *zone = known->found;
    return known->is_found;
}

int zone_find(const char *chosen, const char *variable, Zone *ret, Fault *fault) {
    const char *name = *chosen ? chosen : variable;
    long offset;

    const char *end = zone_read_offset(chosen, &offset);
    if (end && !*end) {
        *ret = zone_fixed(offset);
        return 0;
    }
    if (has_doubtful_sign(chosen))
        return fault_set(fault, EINVAL,
                         "the time zone \"%.60s\" is ambiguous, since POSIX reverses its sign: "
                         "give a name such as Europe/Berlin, or an offset such as +02:00",
                         chosen);

    if (*name == ':')
        name++;
    if (memccpy(ret->name, name, '\0', sizeof(ret->name)) && resolve_once(ret))
        return 0;
    return fault_set(fault, EINVAL,
                     "unknown time zone \"%.60s\"%s: give a name such as Europe/Berlin or UTC",
                     name, *chosen ? "" : " in $TZ");
}

/* ---- Times ---- */

static long offset_at(time_t at) {
    struct tm parts;
    return localtime_r(&at, &parts) ? parts.tm_gmtoff : 0;
}

static ZoneDay read_day(const Zone *zone, time_t start) {
    enter(zone);
    ZoneDay day = {start, start + DAY, offset_at(start), offset_at(start + DAY)};

    for (time_t steady = start; day.before != day.after && day.change - steady > 1;) {
        time_t middle = steady + (day.change - steady) / 2;
        if (offset_at(middle) == day.before)
            steady = middle;
        else
            day.change = middle;
    }
    return day;
}

static ZoneDay day_of(const Zone *zone, time_t at) {
    HOLD_LOCK();
    time_t start = at - (at % DAY + DAY) % DAY;
    KnownZone *known = known_zone(zone);

    if (!known)
        return read_day(zone, start);
    ZoneDay *day = &known->days[(size_t)(start / DAY) % KNOWN_DAYS];
    if (day->start != start || !day->change)
        *day = read_day(zone, start);
    return *day;
}

long zone_offset(const Zone *zone, time_t at) {
    ZoneDay day = day_of(zone, at);
    return at < day.change ? day.before : day.after;
}

bool zone_find_abbreviation(const Zone *zone, const char *name, size_t length, time_t from,
                            long *ret) {
    struct tm parts;

    HOLD_LOCK();
    enter(zone);
    for (time_t at = from; at < from + 366L * DAY && localtime_r(&at, &parts); at += 7L * DAY) {
        if (strlen(parts.tm_zone) == length && strncasecmp(parts.tm_zone, name, length) == 0) {
            *ret = parts.tm_gmtoff;
            return true;
        }
    }
    return false;
}

time_t zone_steady_until(const Zone *zone, time_t from, time_t limit) {
    while (from < limit) {
        ZoneDay day = day_of(zone, from);
        if (day.before != day.after && from < day.change)
            return MIN(day.change, limit);
        from = day.start + DAY;
    }
    return limit;
}

/* Not mktime(), whose choice in a repeated hour depends on the call before. */
time_t zone_instant(const Zone *zone, Civil civil) {
    long before = zone_offset(zone, civil - DAY), after = zone_offset(zone, civil + DAY);

    if (zone_offset(zone, civil - before) == before)
        return civil - before;
    if (zone_offset(zone, civil - after) == after)
        return civil - after;
    return zone_steady_until(zone, civil - after, civil - before);
}

ZoneTime zone_format(const Zone *zone, uint64_t at) {
    time_t second = (time_t)(at / NS_PER_S);
    long minutes = zone_offset(zone, second) / MINUTE;
    char fraction[16];
    struct tm parts;
    ZoneTime out;

    int digits = snprintf(fraction, sizeof(fraction), ".%09u", (unsigned)(at % NS_PER_S));
    while (digits > 0 && strchr(".0", fraction[digits - 1]))
        digits--;
    gmtime_r(&(Civil){second + minutes * MINUTE}, &parts);
    size_t length = strftime(out.text, sizeof(out.text), "%FT%T", &parts);
    snprintf(out.text + length, sizeof(out.text) - length, "%.*s%c%02ld:%02ld", digits, fraction,
             minutes < 0 ? '-' : '+', labs(minutes) / 60, labs(minutes) % 60);
    return out;
}
