#include "top/usage.h"

#include <stdio.h>

#include "cli/die.h"
#include "common/clock.h"
#include "common/process/usage.h"
#include "proto/places.h"

/* The leader has the marker by which the keeper knows the tree. */
static bool describe_tree(pid_t pid, ProcessTree *tree) {
    AUTO_BUFFER Buffer environment = {0};
    uint64_t tick = NS_PER_S / (uint64_t)sysconf(_SC_CLK_TCK);
    Process leader;

    if (pid <= 0 || process_read(pid, &leader) < 0)
        return false;
    const char *marker = process_variable(pid, RUN_MARKER, &environment);
    tree->leader = pid;
    tree->forked = tree->born = leader.started * tick;
    snprintf(tree->marker.text, sizeof(tree->marker.text), "%s", marker ? marker : RUN_MARKER);
    return true;
}

static Usage measure(const ProcessTree *tree, const Usage *before) {
    Usage usage = {.leader = tree->leader,
                   .sampled_at = clock_now(),
                   .cpu_ns = tree_cpu_time(tree),
                   .memory = tree_resident_memory(tree)};

    usage.has_percent = before->leader && before->leader == usage.leader;
    if (usage.has_percent && usage.cpu_ns > before->cpu_ns)
        usage.percent = (unsigned)((usage.cpu_ns - before->cpu_ns) * 100 /
                                   (usage.sampled_at - before->sampled_at));
    return usage;
}

void usage_sample(Jobs *jobs) {
    ProcessTree *trees = must(calloc(jobs->count + 1, sizeof(*trees)));
    List running = LIST_INIT(running);

    for (size_t i = 0; i < jobs->count; i++) {
        const Job *job = &jobs->all[i];
        if (job->record && job_section(job) == SECTION_RUNNING &&
            describe_tree((pid_t)job->record->pid, &trees[i]))
            list_append(&running, &trees[i].link);
    }
    trees_find(&running);
    for (size_t i = 0; i < jobs->count; i++) {
        jobs->all[i].usage = measure(&trees[i], &jobs->all[i].usage);
        buffer_free(&trees[i].members);
    }
    free(trees);
}
