#include "common/size.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "proto/limits.h"

#define DIGITS "0123456789"
#define BLANKS " \t\r\n"
#define LARGEST (UINT64_C(1) << 53) /* a JSON number is exact up to here */

static const char prefixes[] = "KMGTP";

/* 0 if it is no unit. */
static uint64_t bytes_in(const char *unit, size_t length) {
    const char *prefix = length > 0 ? strchr(prefixes, *unit & ~('a' - 'A')) : NULL;

    if (!prefix || !*prefix)
        return length <= 1 && strncasecmp(unit, "B", length) == 0;
    if (strncasecmp(unit + 1, length == 2 ? "B" : "iB", length - 1) != 0 &&
        strncasecmp(unit + 1, "iB", length - 1) != 0)
        return 0;
    return UINT64_C(1) << 10 * (prefix - prefixes + 1);
}

/* Rounded up. Not with strtod(), whose decimal point depends on the locale. */
static uint64_t fraction_of(uint64_t unit, const char *digits, size_t count) {
    uint64_t bytes = 0;

    while (count-- > 0)
        bytes = (bytes + (uint64_t)(digits[count] - '0') * unit + 9) / 10;
    return bytes;
}

int size_parse(const char *text, uint64_t *ret_bytes, Fault *fault) {
    const char *whole = text + strspn(text, BLANKS), *point = whole + strspn(whole, DIGITS);
    const char *fraction = point + (*point == '.');
    size_t decimals = strspn(fraction, DIGITS);
    const char *name = fraction + decimals + strspn(fraction + decimals, BLANKS);
    size_t length = strcspn(name, BLANKS);
    uint64_t unit = bytes_in(name, length);

    if ((point == whole && decimals == 0) || unit == 0 ||
        name[length + strspn(name + length, BLANKS)])
        return fault_set(fault, EINVAL, "\"%.64s\" is not a size, such as 512M or 1.5G", text);
    uint64_t count = strtoull(whole, NULL, 10), part = fraction_of(unit, fraction, decimals);
    if (count > (LARGEST - part) / unit)
        return fault_set(fault, ERANGE, "the size \"%.64s\" is beyond 8 PiB", text);

    uint64_t bytes = count * unit + part;
    if (length == 0 && bytes > 0 && bytes < MIB) /* to Slurm, for one, it would be megabytes */
        return fault_set(fault, EINVAL, "the size \"%.64s\" needs a unit, such as M or G", text);
    *ret_bytes = bytes;
    return 0;
}

SizeText size_format(uint64_t bytes) {
    uint64_t unit = KIB;
    size_t prefix = 0;
    SizeText size;

    for (; bytes / unit >= KIB && prefixes[prefix + 1]; prefix++)
        unit *= KIB;
    uint64_t tenths = bytes / unit * 10 + (bytes % unit * 10 + unit / 2) / unit;
    if (bytes < KIB)
        snprintf(size.text, sizeof(size.text), "%" PRIu64 " B", bytes);
    else if (tenths < 100 && tenths % 10 != 0)
        snprintf(size.text, sizeof(size.text), "%" PRIu64 ".%" PRIu64 " %ciB", tenths / 10,
                 tenths % 10, prefixes[prefix]);
    else
        snprintf(size.text, sizeof(size.text), "%" PRIu64 " %ciB", (tenths + 5) / 10,
                 prefixes[prefix]);
    return size;
}

SizeText size_format_exact(uint64_t bytes) {
    char unit = 'B';
    SizeText size;

    for (const char *prefix = prefixes; *prefix && bytes > 0 && bytes % KIB == 0; prefix++) {
        bytes /= KIB;
        unit = *prefix;
    }
    snprintf(size.text, sizeof(size.text), "%" PRIu64 "%c", bytes, unit);
    return size;
}
