#include "common/duration.h"

#include <inttypes.h>
#include <stdio.h>

#include "proto/limits.h"
#include "tests/unit/suite.h"

static uint64_t parsed(const char *text) {
    uint64_t ns = 0;
    Fault fault = {0};
    ck_assert_msg(duration_parse(text, &ns, &fault) == 0, "%s", fault.message);
    return ns;
}

static void assert_refused(const char *cause, const char *const texts[]) {
    for (; *texts; texts++) {
        uint64_t ns;
        Fault fault;
        ck_assert_msg(duration_parse(*texts, &ns, &fault) == -EINVAL, "took \"%s\"", *texts);
        ck_assert_msg(strstr(fault.message, cause), "%s", fault.message);
    }
}

#define ASSERT_REFUSED(cause, ...) assert_refused(cause, (const char *[]){__VA_ARGS__, NULL})

START_TEST(knows_each_unit) {
    ck_assert_uint_eq(parsed("7ns"), 7);
    ck_assert_uint_eq(parsed("250us"), 250000);
    ck_assert_uint_eq(parsed("250\u00b5s"), 250000);
    ck_assert_uint_eq(parsed("250\u03bcs"), 250000);
    ck_assert_uint_eq(parsed("10ms"), 10000000);
    ck_assert_uint_eq(parsed("2 days"), 172800 * NS_PER_S);
    ck_assert_uint_eq(parsed("1 Week"), 604800 * NS_PER_S);
    ck_assert_uint_eq(parsed("1y"), 31557600 * NS_PER_S);
}

START_TEST(takes_any_spelling) {
    static const char *const texts[] = {
        "5400",
        "+5400",
        "5400.",
        "5400 s",
        "90m",
        "90 MINS",
        "1h30m",
        "1H 30M",
        "1.5h",
        ".0625d",
        " 1.5 hours\r\n",
        "1\u00a0hr 30min",
        "1 hour and 30 minutes",
        "1 hour, 29 minutes, and 60 seconds",
    };
    for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
        ck_assert_msg(parsed(texts[i]) == 5400 * NS_PER_S, "%s", texts[i]);
}

START_TEST(is_exact_and_never_short) {
    ck_assert_uint_eq(parsed("3000000000.000000001"), 3000000000000000001);
    ck_assert_uint_eq(parsed("0.1ns"), 1);
    ck_assert_uint_eq(parsed("1.0000000000000000000000000001s"), NS_PER_S + 1);
    ck_assert_uint_eq(parsed("0000000000000000000000001.000000000000000000000000s"), NS_PER_S);
    ck_assert_uint_eq(parsed("0"), 0);

    unsigned short seed[3] = {1, 2, 3};
    for (int i = 0; i < 1000; i++) {
        uint64_t ns = (uint64_t)nrand48(seed) << 30 ^ (uint64_t)nrand48(seed);
        char text[64];
        snprintf(text, sizeof(text), "%" PRIu64 ".%06" PRIu64 "ms", ns / NS_PER_MS, ns % NS_PER_MS);
        ck_assert_uint_eq(parsed(text), ns);
    }
}

START_TEST(names_the_cause) {
    ASSERT_REFUSED("ambiguous", "1h30", "1 30s", "1:30", "1,5s", "1.2.3s", "2 months", "1mo");
    ASSERT_REFUSED("ambiguous", "1M", "6 M", "1.5M", "1y 6M", "1h30M", "1M 30s");
    ASSERT_REFUSED("negative", "-1", " -5ms");
    ASSERT_REFUSED("unknown unit", "5 parsecs", "1e3", "5mss", "0x10");
    ASSERT_REFUSED("not a duration", "", " ", "ms", ".", "inf", "1h,", "1h -5m", "1h and ");
}

START_TEST(stops_at_the_limit) {
    ck_assert_uint_eq(parsed("100 years"), LIMIT_DURATION);
    ASSERT_REFUSED("100 years", "100y 1ns", "18446744073709551617ns", "585y", "99y 99y 99y",
                   "99999999999999999999999999999999");
}

START_TEST(formats_for_a_glance) {
    ck_assert_str_eq(duration_format(0).text, "0ns");
    ck_assert_str_eq(duration_format(parsed("1259us")).text, "1.25ms");
    ck_assert_str_eq(duration_format(parsed("59.999s")).text, "59.99s");
    ck_assert_str_eq(duration_format(parsed("60s")).text, "1m");
    ck_assert_str_eq(duration_format(parsed("3h 20m 59s")).text, "3h 20m");
    ck_assert_str_eq(duration_format(parsed("1y")).text, "365d 6h");
}

int main(void) {
    return RUN_TESTS("duration", knows_each_unit, takes_any_spelling, is_exact_and_never_short,
                     names_the_cause, stops_at_the_limit, formats_for_a_glance);
}
