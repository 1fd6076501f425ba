#include "state/host.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statfs.h>

#include "common/file_id.h"
#include "common/process/process.h"
#include "common/utf8.h"
#include "state/folder.h"

#define UNKNOWN "-"
#define WRITTEN "machine %s\nboot %s\nlocal %d\npid %d\nstarted %" PRIu64 "\nname %s\n"
#define READ "machine %32s boot %36s local %d pid %d started %" SCNu64 " name %64[^\n]"

enum {
    MACHINE_ID_SIZE = 32,
    ZFS_MAGIC = 0x2fc12fc1,
};

typedef struct Host {
    char machine[MACHINE_ID_SIZE + 1], boot[BOOT_ID_SIZE + 1], name[HOST_NAME_MAX + 1];
    int local; /* it has the folder on a file system that only one kernel mounts */
    Process daemon;
} Host;

static FileId claim;

static bool is_local(int folder) {
    static const uint32_t types[] = {EXT4_SUPER_MAGIC,     XFS_SUPER_MAGIC, BTRFS_SUPER_MAGIC,
                                     F2FS_SUPER_MAGIC,     ZFS_MAGIC,       TMPFS_MAGIC,
                                     OVERLAYFS_SUPER_MAGIC};
    struct statfs system;

    if (fstatfs(folder, &system) < 0)
        return false;
    for (size_t i = 0; i < ARRAY_SIZE(types); i++)
        if ((uint32_t)system.f_type == types[i])
            return true;
    return false;
}

/* Containers often have no machine id. */
static Host this_host(int folder) {
    Host host = {.machine = UNKNOWN, .boot = UNKNOWN, .local = is_local(folder)};
    char machine[MACHINE_ID_SIZE];
    BootId boot;

    AUTO_CLOSE int fd = open("/etc/machine-id", O_RDONLY | O_CLOEXEC);
    if (fd >= 0 && read(fd, machine, sizeof(machine)) == sizeof(machine))
        memcpy(host.machine, machine, sizeof(machine));
    if (boot_id_read(&boot) == 0)
        memcpy(host.boot, boot.text, sizeof(boot.text));
    gethostname(host.name, sizeof(host.name));
    process_read(getpid(), &host.daemon);
    return host;
}

/* 0 if it names none, as after a power cut. */
static int read_host(int folder, Host *ret) {
    char text[512] = "";

    *ret = (Host){0};
    AUTO_CLOSE int fd = openat(folder, HOST_FILE, O_RDONLY | O_CLOEXEC);
    if (fd < 0 || read(fd, text, sizeof(text) - 1) < 0)
        return errno == ENOENT ? 0 : -errno;
    // NOLINTNEXTLINE(cert-err34-c): a number that is out of range matches no process
    sscanf(text, READ, ret->machine, ret->boot, &ret->local, &ret->daemon.pid, &ret->daemon.started,
           ret->name);
    return *ret->name ? 1 : 0;
}

static bool is_alive(const Process *process) {
    Process now;
    return process_read(process->pid, &now) == 0 && now.started == process->started && !now.dead;
}

static bool is_another(const Host *first, const Host *us, bool locked) {
    bool other_name = strcmp(first->name, us->name) != 0;
    bool other_boot = strcmp(first->boot, us->boot) != 0;
    bool other_machine = strcmp(first->machine, us->machine) != 0 &&
                         strcmp(first->machine, UNKNOWN) != 0 && strcmp(us->machine, UNKNOWN) != 0;

    if (!other_name && !other_machine)
        return false;
    if (other_name && other_machine)
        return true;

    /*
     * One sign alone may mean a renamed host or a new container, but also hosts made from one
     * image. It is the latter if the lock has not kept us out, or cannot be trusted to.
     */
    if (locked && is_alive(&first->daemon))
        return true;
    return other_boot && !(first->local && us->local);
}

int host_check(int folder, const char *folder_name, bool locked, Fault *fault) {
    Host first;

    int r = read_host(folder, &first);
    if (r < 0)
        return fault_system(fault, -r, "cannot read %s/" HOST_FILE, folder_name);
    Host us = this_host(folder);
    if (r == 0 || !is_another(&first, &us, locked))
        return 0;
    utf8_defuse(first.name);
    return fault_set(fault, EREMOTE,
                     "the state folder %s is in use on the host %s: work there, or set "
                     "PHASE_STATE_DIR to a folder of this host's own. If nothing uses it there any "
                     "more, remove %s/" HOST_FILE,
                     folder_name, first.name, folder_name);
}

static int write_host(int folder) {
    Host us = this_host(folder);

    unlinkat(folder, HOST_FILE, 0);
    AUTO_CLOSE int fd =
        openat(folder, HOST_FILE, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (fd < 0)
        return -errno;
    int r = file_id_read(fd, "", &claim);
    if (r == 0 && dprintf(fd, WRITTEN, us.machine, us.boot, us.local, us.daemon.pid,
                          us.daemon.started, us.name) < 0)
        return -errno;
    return r;
}

int host_claim(Fault *fault) {
    int r = host_check(state_folder_fd(), state_folder_name(), true, fault);
    if (r < 0)
        return r;

    /* It takes a daemon to make room on a full disk. */
    r = write_host(state_folder_fd());
    if (r < 0 && r != -ENOSPC && r != -EDQUOT && r != -EFBIG)
        return fault_system(fault, -r, "cannot write %s/" HOST_FILE, state_folder_name());
    return 0;
}

/* The file is not kept open, so the next one may get its inode number. */
static bool is_displaced(void) {
    FileId now;

    if (file_id_read(state_folder_fd(), HOST_FILE, &now) == 0)
        return memcmp(&now, &claim, sizeof(now)) != 0;
    return file_is_displaced(state_folder_fd(), HOST_FILE, &claim);
}

int host_verify(Fault *fault) {
    if (is_displaced())
        return fault_set(fault, ESTALE, "%s/" HOST_FILE " was removed or replaced",
                         state_folder_name());
    return 0;
}

void host_release(void) {
    if (claim.inode && !is_displaced())
        unlinkat(state_folder_fd(), HOST_FILE, 0);
}
