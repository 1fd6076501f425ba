#include "keeper/meter.h"

#include <fcntl.h>
#include <sys/prctl.h>

#include "common/process/usage.h"
#include "keeper/cgroup.h"

/* The pause is a multiple of what the last sample took, within these bounds. */
#define SHORTEST_PAUSE (100 * NS_PER_MS)
#define LONGEST_PAUSE (2 * NS_PER_S)
#define PAUSE_FACTOR 25

#define RESET_PEAK "5" /* to clear_refs, as in proc(5) */

static struct {
    Loop *loop;
    void (*on_exceeded)(Meter *meter);
    List trees; /* those that are sampled */
    Timer sample;
    int clear_refs;
} meters = {.trees = LIST_INIT(meters.trees)};

static void raise_to(uint64_t *figure, uint64_t value) {
    *figure = MAX(*figure, value);
}

/* ---- Sampling ---- */

/* A process that exits during a count leaves its share to one that is counted later. */
static uint64_t count_memory(const Meter *meter) {
    const ProcessTree *tree = &meter->tree;
    uint64_t held = tree_resident_memory(tree);

    if (buffer_size(&tree->members) == sizeof(Process))
        return held;
    for (int counts = 0; counts < 2 && held > meter->most_held; counts++) {
        uint64_t proportional = tree_proportional_memory(tree);
        held = MIN(held, proportional);
    }
    return held;
}

static void on_sample(Task *task) {
    uint64_t began = clock_now();

    trees_find(&meters.trees);
    LIST_EACH(Meter, meter, &meters.trees, tree.link) {
        raise_to(&meter->most_held, count_memory(meter));
        raise_to(&meter->slot->peak_memory, meter->most_held);
        raise_to(&meter->slot->cpu_ns, tree_cpu_time(&meter->tree));
        if (meter->most_held > meter->limit)
            meters.on_exceeded(meter);
    }

    uint64_t now = clock_now(), pause = MAX((now - began) * PAUSE_FACTOR, SHORTEST_PAUSE);
    if (!list_empty(&meters.trees))
        loop_start_timer(meters.loop, &meters.sample, now + MIN(pause, LONGEST_PAUSE));
}

void meter_start_sampling(Meter *meter, ProcessTree tree) {
    meter->sampling = true;
    meter->tree = tree;
    list_append(&meters.trees, &meter->tree.link);
    if (!task_queued(&meters.sample.task))
        loop_start_timer(meters.loop, &meters.sample, clock_now() + SHORTEST_PAUSE);
}

Buffer meter_stop_sampling(Meter *meter) {
    Buffer members = meter->tree.members;

    if (meter->sampling)
        list_remove(&meter->tree.link);
    meter->sampling = false;
    meter->tree.members = (Buffer){0};
    return members;
}

/* ---- What the kernel has counted ---- */

static uint64_t ns_of(struct timeval time) {
    return (uint64_t)time.tv_sec * NS_PER_S + (uint64_t)time.tv_usec * NS_PER_US;
}

void meter_add_reaped(Meter *meter, const struct rusage *usage) {
    meter->reaped_cpu_ns += ns_of(usage->ru_utime) + ns_of(usage->ru_stime);
    raise_to(&meter->slot->cpu_ns, meter->reaped_cpu_ns);
    raise_to(&meter->slot->peak_memory, (uint64_t)usage->ru_maxrss * KIB);
}

void meter_finish(Meter *meter) {
    Buffer members = meter_stop_sampling(meter);

    buffer_free(&members);
    raise_to(&meter->slot->cpu_ns, cgroup_cpu_time(meter->slot));
}

void meters_prepare_fork(void) {
    if (meters.clear_refs >= 0 && write(meters.clear_refs, RESET_PEAK, strlen(RESET_PEAK)) < 0)
        fd_close(&meters.clear_refs);
}

int meters_init(Loop *loop, void (*on_exceeded)(Meter *meter)) {
    meters.loop = loop;
    meters.on_exceeded = on_exceeded;
    meters.clear_refs = open("/proc/self/clear_refs", O_WRONLY | O_CLOEXEC);
    task_init(&meters.sample.task, on_sample);
    return prctl(PR_SET_CHILD_SUBREAPER, 1L) < 0 ? -errno : 0;
}
