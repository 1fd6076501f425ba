/* Prometheus's text format, version 0.0.4. */
#include <inttypes.h>
#include <stdio.h>

#include "cli/output/status.h"
#include "common/clock.h"
#include "common/macros.h"
#include "proto/schema.h"

static void declare(const char *name, const char *type, const char *help) {
    printf("# HELP phased_%s %s\n# TYPE phased_%s %s\n", name, help, name, type);
}

static void end_with_count(uint64_t count) {
    printf(" %" PRIu64 "\n", count);
}

static void end_with_seconds(uint64_t ns) {
    printf(" %" PRIu64 ".%09" PRIu64 "\n", ns / NS_PER_S, ns % NS_PER_S);
}

/* The caller ends the line. */
static void begin_single(const char *name, const char *type, const char *help) {
    declare(name, type, help);
    printf("phased_%s", name);
}

static void begin_labelled(const char *name, const char *label, const char *text) {
    printf("phased_%s{%s=\"", name, label);
    for (; *text; text++) {
        if (strchr("\\\"\n", *text))
            putchar('\\');
        putchar(*text == '\n' ? 'n' : *text);
    }
    putchar('"');
}

/* A sample for each field, with its key as the label. */
static void print_group(const char *name, const char *type, const char *label,
                        const ProtobufCMessage *group, const char *help) {
    declare(name, type, help);
    FIELD_EACH(field, group->descriptor) {
        uint64_t value = value_integer(field, field_value(group, field, 0));
        printf("phased_%s{%s=\"%.*s\"}", name, label, FIELD_KEY(field));
        if (field_form(field) == FORM_DURATION)
            end_with_seconds(value);
        else
            end_with_count(value);
    }
}

static void print_delays(const char *name, const Pb__Delays *delays, const char *help) {
    static const char *const quantiles[] = {"0.5", "0.9", "0.99", "1"};
    const uint64_t values[] = {delays->p50_ns, delays->p90_ns, delays->p99_ns, delays->max_ns};

    declare(name, "summary", help);
    for (size_t i = 0; i < ARRAY_SIZE(quantiles); i++) {
        printf("phased_%s{quantile=\"%s\"}", name, quantiles[i]);
        if (delays->count > 0)
            end_with_seconds(values[i]);
        else
            puts(" NaN");
    }
    printf("phased_%s_sum", name);
    end_with_seconds(delays->sum_ns);
    printf("phased_%s_count", name);
    end_with_count(delays->count);
}

static void print_depth(const Pb__QueueStatus *queue, const char *state, uint64_t count) {
    begin_labelled("queue_jobs", "queue", queue->name);
    printf(",state=\"%s\"}", state);
    end_with_count(count);
}

static void print_total(const char *name, const Pb__QueueStatus *queue, uint64_t count) {
    begin_labelled(name, "queue", queue->name);
    putchar('}');
    end_with_count(count);
}

static void print_queues(Pb__QueueStatus *const *queues, size_t count) {
    declare("queue_jobs", "gauge", "Jobs of a queue that have not ended.");
    for (size_t i = 0; i < count; i++) {
        print_depth(queues[i], "waiting", queues[i]->waiting);
        print_depth(queues[i], "queued", queues[i]->queued);
        print_depth(queues[i], "running", queues[i]->running);
    }
    declare("queue_ended_total", "counter", "Jobs of a queue that have ended.");
    for (size_t i = 0; i < count; i++)
        print_total("queue_ended_total", queues[i], queues[i]->ended);
    declare("queue_failed_total", "counter", "Those that failed, timed out or were interrupted.");
    for (size_t i = 0; i < count; i++)
        print_total("queue_failed_total", queues[i], queues[i]->ended_failed);
}

void status_print_metrics(const Pb__DaemonStatus *status) {
    declare("build_info", "gauge", "The daemon's version.");
    begin_labelled("build_info", "version", status->version);
    puts("} 1");
    begin_single("uptime_seconds", "gauge", "Time since the daemon started.");
    end_with_seconds(status->uptime_ns);
    begin_single("clients", "gauge", "Connections, the one that asks included.");
    end_with_count(status->clients);
    begin_single("attached_jobs", "gauge", "Attached jobs that have not ended.");
    end_with_count(status->jobs);
    begin_single("iterations_total", "counter", "Times that the loop has woken.");
    end_with_count(status->iterations);

    print_group("stored_jobs", "gauge", "state", &status->stored->base, "Jobs in the store.");
    print_queues(status->queues, status->n_queues);
    print_group("phase_seconds_total", "counter", "phase", &status->phases->base,
                "Time that the daemon spent on a phase's callbacks.");
    print_delays("loop_lag_seconds", status->loop_lag,
                 "From the loop's next deadline until it noticed.");
    print_delays("timer_lateness_seconds", status->timer_lateness,
                 "From a timer's deadline until its phase ran.");
}
