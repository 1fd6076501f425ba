#include "common/process/usage.h"

#include <linux/kcmp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>

#include "proto/limits.h"

typedef struct MemoryFile {
    const char *name, *keys[3];
} MemoryFile;

static const MemoryFile resident = {"status", {"\nRssAnon:", "\nRssShmem:", "\nVmSwap:"}};
static const MemoryFile proportional = {"smaps_rollup",
                                        {"\nPss_Anon:", "\nPss_Shmem:", "\nSwapPss:"}};

static size_t member_count(const ProcessTree *tree) {
    return buffer_size(&tree->members) / sizeof(Process);
}

uint64_t tree_cpu_time(const ProcessTree *tree) {
    const Process *members = buffer_data(&tree->members);
    uint64_t ns = 0;

    for (size_t i = 0; i < member_count(tree); i++)
        ns += members[i].cpu_ns;
    return ns;
}

/* False if the process has gone, or the file is not ours to read. */
static bool add_memory(pid_t pid, const MemoryFile *file, Buffer *storage, uint64_t *bytes) {
    const char *text = process_read_file(pid, file->name, storage);
    if (!text || !strstr(text, file->keys[0]))
        return false;

    for (size_t i = 0; i < ARRAY_SIZE(file->keys); i++) {
        const char *line = strstr(text, file->keys[i]);
        if (line)
            *bytes += strtoull(line + strlen(file->keys[i]), NULL, 10) * KIB;
    }
    return true;
}

uint64_t tree_resident_memory(const ProcessTree *tree) {
    const Process *members = buffer_data(&tree->members);
    AUTO_BUFFER Buffer storage = {0};
    uint64_t bytes = 0;

    for (size_t i = 0; i < member_count(tree); i++)
        add_memory(members[i].pid, &resident, &storage, &bytes);
    return bytes;
}

/* As after vfork(), when /proc shows all of that memory for both. */
static bool has_parents_memory(const Process *process) {
    return process->before_exec &&
           syscall(SYS_kcmp, process->pid, process->parent, KCMP_VM, 0L, 0L) == 0;
}

uint64_t tree_proportional_memory(const ProcessTree *tree) {
    const Process *members = buffer_data(&tree->members);
    AUTO_BUFFER Buffer storage = {0};
    uint64_t bytes = 0;

    for (size_t i = 0; i < member_count(tree); i++) {
        if (has_parents_memory(&members[i]))
            continue;
        if (!add_memory(members[i].pid, &proportional, &storage, &bytes))
            add_memory(members[i].pid, &resident, &storage, &bytes);
    }
    return bytes;
}
