#include "common/signals.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

/* Digits alone, and a number below NSIG; else -1. */
static int parse_number(const char *text) {
    char *end;
    unsigned long number = strtoul(text, &end, 10);
    return isdigit((unsigned char)*text) && !*end && number < NSIG ? (int)number : -1;
}

/* What follows RTMIN or RTMAX: nothing, or the sign and a distance. */
static int parse_realtime(const char *text, int base, char sign) {
    if (!*text)
        return base;
    if (*text != sign)
        return -1;
    int distance = parse_number(text + 1);
    if (distance < 0 || distance > SIGRTMAX - SIGRTMIN)
        return -1;
    return sign == '+' ? base + distance : base - distance;
}

int signal_parse(const char *text) {
    const char *name = strncasecmp(text, "SIG", 3) == 0 ? text + 3 : text;

    if (strncasecmp(name, "RTMIN", 5) == 0)
        return parse_realtime(name + 5, SIGRTMIN, '+');
    if (strncasecmp(name, "RTMAX", 5) == 0)
        return parse_realtime(name + 5, SIGRTMAX, '-');
    if (strcasecmp(name, "IO") == 0) /* glibc calls it POLL */
        return SIGIO;
    for (int number = 1; number < SIGRTMIN; number++)
        if (sigabbrev_np(number) && strcasecmp(name, sigabbrev_np(number)) == 0)
            return number;
    return parse_number(text);
}
