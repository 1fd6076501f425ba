/*
 * Runs the plan on standard input as live callbacks through libphase, the way a C program of the
 * same shape would, and prints one JSON line for each event. It trusts the plan to be valid, with
 * its durations in milliseconds.
 */
#include <err.h>
#include <jansson.h>
#include <phase.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* For each step's name, the ids of the jobs that were started from it. */
static json_t *started;

static void start_all(phase_t *phase, const json_t *steps);

static const char *text(const json_t *object, const char *key) {
    return json_string_value(json_object_get(object, key));
}

static int64_t duration(const json_t *object, const char *key) {
    return strtoll(text(object, key), NULL, 10) * PHASE_MS;
}

static void print_event(const phase_event *event, const json_t *step) {
    static const char *const phases[] = {"timers", "pending", "prepare", "poll", "check", "close"};
    static const char *const statuses[] = {"ok", "error", "timeout", "cancelled"};
    static json_int_t seq;

    json_t *line = json_pack("{sI sI ss sI ss ss sb sI}", "seq", ++seq, "iteration",
                             (json_int_t)event->iteration, "phase", phases[event->phase], "id",
                             (json_int_t)event->id, "name", text(step, "name"), "status",
                             statuses[event->status], "last", event->last, "missed",
                             (json_int_t)event->missed);
    json_dumpf(line, stdout, JSON_COMPACT);
    putchar('\n');
    json_decref(line);
}

static void on_then(phase_t *phase, const phase_event *event, void *step) {
    print_event(event, step);
    start_all(phase, json_object_get(step, "then"));
}

static void on_catch(phase_t *phase, const phase_event *event, void *step) {
    start_all(phase, json_object_get(step, "catch"));
}

static void on_finally(phase_t *phase, const phase_event *event, void *step) {
    if (event->status != PHASE_OK)
        print_event(event, step);
    start_all(phase, json_object_get(step, "finally"));
}

static phase_id start_timer(phase_t *phase, const json_t *timer, json_t *step) {
    if (text(timer, "after"))
        return phase_after(phase, duration(timer, "after"), on_then, step);

    phase_id id = phase_every(phase, duration(timer, "every"), on_then, step);
    const json_t *count = json_object_get(timer, "count");
    if (count)
        phase_set_count(phase, id, (uint32_t)json_integer_value(count));
    return id;
}

static phase_id start_kind(phase_t *phase, json_t *step) {
    const json_t *fields;

    if (json_object_get(step, "immediate"))
        return phase_immediate(phase, on_then, step);
    if (json_object_get(step, "tick"))
        return phase_tick(phase, on_then, step);
    if (json_object_get(step, "microtask"))
        return phase_microtask(phase, on_then, step);
    if ((fields = json_object_get(step, "timer")))
        return start_timer(phase, fields, step);
    if ((fields = json_object_get(step, "read")))
        return phase_read(phase, text(fields, "path"), on_then, step);
    if ((fields = json_object_get(step, "stat")))
        return phase_stat(phase, text(fields, "path"), on_then, step);
    if ((fields = json_object_get(step, "write")))
        return phase_write(phase, text(fields, "path"), text(fields, "data"),
                           strlen(text(fields, "data")), on_then, step);
    errx(2, "%s: unknown kind", text(step, "name"));
}

static void start(phase_t *phase, json_t *step) {
    phase_id id = start_kind(phase, step);

    phase_finally(phase, id, on_finally);
    if (json_object_get(step, "catch"))
        phase_catch(phase, id, on_catch);
    if (text(step, "timeout"))
        phase_set_timeout(phase, id, duration(step, "timeout"));
    if (json_is_true(json_object_get(step, "unref")))
        phase_unref(phase, id);

    const char *name = text(step, "name");
    if (!json_object_get(started, name))
        json_object_set_new(started, name, json_array());
    json_array_append_new(json_object_get(started, name), json_integer((json_int_t)id));
}

static void cancel(phase_t *phase, const char *name) {
    const json_t *ids = json_object_get(started, name);
    for (size_t i = 0; i < json_array_size(ids); i++)
        phase_cancel(phase, (phase_id)json_integer_value(json_array_get(ids, i)));
}

static void start_all(phase_t *phase, const json_t *steps) {
    for (size_t i = 0; i < json_array_size(steps); i++) {
        json_t *step = json_array_get(steps, i);
        const json_t *target = json_object_get(step, "cancel");
        if (target)
            cancel(phase, text(target, "name"));
        else
            start(phase, step);
    }
}

int main(void) {
    json_error_t error;
    json_t *plan = json_loadf(stdin, 0, &error);
    if (!plan)
        errx(2, "line %d: %s", error.line, error.text);
    started = json_object();

    phase_t *phase = phase_open();
    phase_drain_by_phase(phase, strcmp(text(plan, "drain") ?: "", "phase") == 0);
    start_all(phase, json_object_get(plan, "jobs"));
    int status = phase_run(phase);
    if (status < 0)
        warnx("%s", phase_error(phase));

    phase_close(phase);
    json_decref(started);
    json_decref(plan);
    return status < 0 ? 2 : status;
}
