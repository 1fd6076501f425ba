#include <inttypes.h>
#include <stdio.h>

#include "common/duration.h"
#include "proto/limits.h"
#include "tests/fuzz/fuzz.h"

static uint64_t parsed(const char *text) {
    uint64_t ns;
    Fault fault;
    assert(duration_parse(text, &ns, &fault) == 0);
    return ns;
}

static void check(const char *text, uint64_t ns) {
    char *other;

    assert(ns <= LIMIT_DURATION);
    assert(asprintf(&other, " %s\r\n", text) > 0 && parsed(other) == ns);
    free(other);
    assert(asprintf(&other, "%" PRIu64 ".%09" PRIu64, ns / NS_PER_S, ns % NS_PER_S) > 0);
    assert(parsed(other) == ns);
    free(other);

    /* The worst rounding is that of 1d 59m to 1d. */
    uint64_t shown = parsed(duration_format(ns).text);
    assert(shown <= ns && ns - shown <= ns / 24);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char *text = text_of(data, size);
    uint64_t ns;
    Fault fault;

    if (accepted(duration_parse(text, &ns, &fault), &fault))
        check(text, ns);
    free(text);
    return 0;
}
