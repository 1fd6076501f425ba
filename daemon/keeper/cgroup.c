#include "keeper/cgroup.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <systemd/sd-login.h>

#include "common/clock.h"
#include "common/macros.h"
#include "keeper/keeper.h"

#define PREFIX "job-"
#define SWEEP_PAUSE (60 * NS_PER_S)

static int base = -1;
static uint64_t swept;

static TreeLabel name_of(const LedgerSlot *slot) {
    TreeLabel name;
    snprintf(name.text, sizeof(name.text), PREFIX "%" PRIu64 ".%" PRIu32, (uint64_t)slot->job,
             slot->number);
    return name;
}

void cgroups_open(void) {
    char *own = NULL, path[PATH_MAX];
    struct statfs system;

    if (!getenv(KEEPER_DELEGATED) || sd_pid_get_cgroup(0, &own) < 0)
        return;
    snprintf(path, sizeof(path), "/sys/fs/cgroup%s", own);
    free(own);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fstatfs(fd, &system) == 0 && system.f_type == CGROUP2_SUPER_MAGIC)
        base = fd_take(&fd);
}

int cgroup_make(const LedgerSlot *slot) {
    if (base < 0 || (mkdirat(base, name_of(slot).text, 0755) < 0 && errno != EEXIST))
        return -1;
    return openat(base, name_of(slot).text, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

TreeLabel cgroup_path(const LedgerSlot *slot) {
    TreeLabel path = {0};
    if (base >= 0)
        snprintf(path.text, sizeof(path.text), "/proc/self/fd/%d/%.48s", base, name_of(slot).text);
    return path;
}

uint64_t cgroup_cpu_time(const LedgerSlot *slot) {
    static const char key[] = "usage_usec ";
    char path[2 * sizeof(TreeLabel)], line[64] = "";

    if (base < 0)
        return 0;
    snprintf(path, sizeof(path), "%s/cpu.stat", name_of(slot).text);
    AUTO_CLOSE int fd = openat(base, path, O_RDONLY | O_CLOEXEC);
    if (fd < 0 || read(fd, line, sizeof(line) - 1) < 0 || strncmp(line, key, strlen(key)) != 0)
        return 0;
    return strtoull(line + strlen(key), NULL, 10) * NS_PER_US;
}

/* The kernel refuses to remove those that are in use. */
static void sweep(void) {
    struct dirent **entries;

    swept = clock_now();
    int count = scandirat(base, ".", &entries, NULL, NULL);
    for (int i = 0; i < count; i++) {
        if (strncmp(entries[i]->d_name, PREFIX, strlen(PREFIX)) == 0)
            unlinkat(base, entries[i]->d_name, AT_REMOVEDIR);
        free(entries[i]);
    }
    if (count >= 0)
        free(entries);
}

void cgroup_remove(const LedgerSlot *slot) {
    if (base < 0)
        return;
    unlinkat(base, name_of(slot).text, AT_REMOVEDIR);
    if (clock_now() > swept + SWEEP_PAUSE)
        sweep();
}
