/*
 * What every measuring program shares. A program makes one measurement, checks that the work was
 * done, and prints one line of JSON. The driver repeats it, places it and starts its server.
 */
#pragma once

#include <err.h>
#include <poll.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "common/clock.h"
#include "common/macros.h"

#define PAYLOAD "0123456789abcdefghijklmnopqrstuv"
#define PAYLOAD_SIZE (sizeof(PAYLOAD) - 1)

#define REQUIRE(condition) \
    ((condition) ? (void)0 : errx(1, "%s:%d: not true: %s", __FILE__, __LINE__, #condition))

static inline bool is_payload(const void *data, size_t size) {
    return size == PAYLOAD_SIZE && memcmp(data, PAYLOAD, size) == 0;
}

static inline size_t parse_count(const char *text) {
    char *end;
    size_t count = strtoul(text, &end, 10);
    REQUIRE(end != text && *end == '\0');
    return count;
}

static inline void *allocate(size_t count, size_t size) {
    void *memory = calloc(count, size);
    REQUIRE(memory);
    return memory;
}

/* Unseeded, so every program draws the same sequence. */
static inline uint64_t random_below(uint64_t bound) {
    return (uint64_t)random() % bound;
}

/* ---- Throughput: batches, one after another, for a fixed time ---- */

typedef struct Rate {
    uint64_t began, elapsed, jobs;
} Rate;

static inline Rate rate_begin(void) {
    return (Rate){.began = clock_now()};
}

/* Counts a finished batch, and says whether there is time for another. */
static inline bool rate_add(Rate *rate, size_t batch) {
    rate->jobs += batch;
    rate->elapsed = clock_now() - rate->began;
    return rate->elapsed < 300 * NS_PER_MS;
}

static inline void rate_report(const Rate *rate) {
    double us = (double)rate->elapsed / NS_PER_US, jobs = (double)rate->jobs;
    printf("{\"millions_per_s\": %f, \"us_each\": %f}\n", jobs / us, us / jobs);
}

/* ---- Loading a server with timers that stay ---- */

static inline uint64_t long_delay_ms(void) {
    const uint64_t hour = 3600 * 1000;
    return hour + random_below(hour);
}

/* Returns at the end of standard input, so that the driver can look at the server meanwhile. */
static inline void load_report(uint64_t began) {
    printf("{\"seconds\": %f}\n", (double)(clock_now() - began) / NS_PER_S);
    fflush(stdout);
    REQUIRE(getchar() == EOF);
}

/* ---- Lateness: one timer at a time ---- */

static inline bool input_has_ended(void) {
    return poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, 0) > 0;
}

/*
 * Prints how long each of `count` calls of `wait` took, in nanoseconds. With 0 it first says that
 * it is ready, and goes on until its standard input ends.
 */
static inline void waits_report(void (*wait)(uint64_t delay), size_t count, uint64_t delay) {
    size_t most = count ?: 600 * NS_PER_S / delay, done = 0;
    uint64_t *took = allocate(most, sizeof *took);

    if (count == 0)
        dprintf(STDOUT_FILENO, "ready\n");
    while (done < most && (count > 0 || done < 2 || !input_has_ended())) {
        uint64_t began = clock_now();
        wait(delay);
        took[done++] = clock_now() - began;
    }
    for (size_t i = 0; i < done; i++)
        printf("%c%llu", i ? ',' : '[', (unsigned long long)took[i]);
    puts("]");
    free(took);
}
