#include "proto/process_settings.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/capability.h>
#include <stdio.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "common/macros.h"
#include "proto/frame.h"

#define OOM_SCORE_FILE "/proc/self/oom_score_adj"
#define QUERY_PERSONALITY 0xffffffff
#define INITIAL_USER_NAMESPACE 0xeffffffd /* its inode number, which the kernel fixes */

enum {
    IO_OF_PROCESS = 1, /* for ioprio_set(2), which glibc does not wrap */
    IO_CLASS_SHIFT = 13,
    IO_CLASS_REALTIME = 1,
    MOST_OOM_SCORE = 1000,
    UNIT_OOM_SCORE = 200, /* what systemd gives to a user's services */
};

static bool is_realtime(uint32_t policy) {
    return policy == SCHED_FIFO || policy == SCHED_RR;
}

/* ---- Reading ---- */

static int read_oom_score(int if_unknown) {
    char text[16] = "";

    AUTO_CLOSE int fd = open(OOM_SCORE_FILE, O_RDONLY | O_CLOEXEC);
    if (fd < 0 || read(fd, text, sizeof(text) - 1) < 0)
        return if_unknown;
    return (int)strtol(text, NULL, 10);
}

static int write_oom_score(int score) {
    char text[16];
    int length = snprintf(text, sizeof(text), "%d", score);

    AUTO_CLOSE int fd = open(OOM_SCORE_FILE, O_WRONLY | O_CLOEXEC);
    if (fd < 0 || write(fd, text, (size_t)length) < 0)
        return -errno;
    return 0;
}

static void read_scheduling(Pb__ProcessSettings *settings) {
    struct sched_param parameters = {0};
    int policy = sched_getscheduler(0);
    long io_priority = syscall(SYS_ioprio_get, IO_OF_PROCESS, 0);

    settings->nice = getpriority(PRIO_PROCESS, 0);
    settings->policy = (uint32_t)MAX(policy, 0) & ~(uint32_t)SCHED_RESET_ON_FORK;
    if (policy > 0 && policy & SCHED_RESET_ON_FORK) {
        settings->nice = MAX(settings->nice, 0);
        if (settings->policy != SCHED_BATCH && settings->policy != SCHED_IDLE)
            settings->policy = SCHED_OTHER;
    }
    if (is_realtime(settings->policy) && sched_getparam(0, &parameters) == 0)
        settings->realtime_priority = (uint32_t)parameters.sched_priority;

    /* Some kernels report a level with no class, and then refuse to set that. */
    if (io_priority >> IO_CLASS_SHIFT > 0)
        settings->io_priority = (uint32_t)io_priority;
}

/* "All" is not stored as a list, so that a schedule also gets processors that are added later. */
static void read_processors(ProcessSettings *settings) {
    long size = syscall(SYS_sched_getaffinity, 0, sizeof(cpu_set_t), &settings->processors);

    if (size > 0 &&
        CPU_COUNT_S((size_t)size, &settings->processors) < sysconf(_SC_NPROCESSORS_ONLN))
        settings->message.processors = bytes_of(&settings->processors, (size_t)size);
}

static void read_limits(ProcessSettings *settings) {
    for (unsigned resource = 0; resource < RLIMIT_NLIMITS; resource++) {
        struct rlimit64 limit = {RLIM64_INFINITY, RLIM64_INFINITY};
        getrlimit64(resource, &limit);
        settings->soft_limits[resource] = limit.rlim_cur;
        settings->hard_limits[resource] = limit.rlim_max;
    }
    settings->message.soft_limits = settings->soft_limits;
    settings->message.hard_limits = settings->hard_limits;
    settings->message.n_soft_limits = settings->message.n_hard_limits = RLIMIT_NLIMITS;
}

void process_settings_read(ProcessSettings *ret) {
    Pb__ProcessSettings *message = &ret->message;
    int group_count = getgroups(MOST_GROUPS, ret->groups);
    int persona = personality(QUERY_PERSONALITY);

    pb__process_settings__init(message);
    read_scheduling(message);
    read_processors(ret);
    read_limits(ret);
    message->oom_score_adjust = read_oom_score(0);
    message->personality = (uint32_t)MAX(persona, 0);
    message->group = getegid();
    message->groups = ret->groups;
    message->n_groups = (size_t)MAX(group_count, 0);
    message->no_new_privileges = prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) > 0;
}

/* In a user namespace, a capability gives no power over priorities and limits. */
static bool has_capability(unsigned capability) {
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
    struct stat namespace;

    if (stat("/proc/self/ns/user", &namespace) == 0 && namespace.st_ino != INITIAL_USER_NAMESPACE)
        return false;
    return syscall(SYS_capget, &header, sets) == 0 &&
           sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability);
}

void process_settings_read_with_privileges(ProcessSettings *ret) {
    Pb__ProcessSettings *message = &ret->message;

    process_settings_read(ret);
    message->may_raise_priority = has_capability(CAP_SYS_NICE);
    message->may_raise_limits = has_capability(CAP_SYS_RESOURCE);

    /* The kernel does not show how far the score may be lowered. */
    if (message->oom_score_adjust > 0 && write_oom_score(0) == 0) {
        message->may_reset_oom_score = true;
        write_oom_score(message->oom_score_adjust);
    }
}

const char *process_settings_check(const Pb__ProcessSettings *settings) {
    if (!settings)
        return NULL;
    if (settings->nice < PRIO_MIN || settings->nice >= PRIO_MAX)
        return "the caller's nice value is not from -20 to 19";
    if (settings->oom_score_adjust < -MOST_OOM_SCORE || settings->oom_score_adjust > MOST_OOM_SCORE)
        return "the caller's OOM score adjustment is not from -1000 to 1000";
    if (settings->n_groups > MOST_GROUPS)
        return "the caller has too many groups";
    if (settings->n_soft_limits != settings->n_hard_limits ||
        settings->n_soft_limits > RLIMIT_NLIMITS)
        return "the caller's limits are not one soft and one hard limit for each known resource";
    for (size_t i = 0; i < settings->n_soft_limits; i++)
        if (settings->soft_limits[i] > settings->hard_limits[i])
            return "one of the caller's soft limits is above its hard limit";
    return NULL;
}

/* ---- Changing ---- */

/* The kernel leaves out those that the cpuset forbids. */
static void use_all_processors(void) {
    cpu_set_t all;

    memset(&all, UINT8_MAX, sizeof(all));
    sched_setaffinity(0, sizeof(all), &all);
}

static void set_limit(unsigned resource, uint64_t soft, uint64_t hard) {
    struct rlimit64 own;

    if (setrlimit64(resource, &(struct rlimit64){soft, hard}) < 0 &&
        getrlimit64(resource, &own) == 0)
        setrlimit64(resource, &(struct rlimit64){MIN(soft, own.rlim_max), own.rlim_max});
}

bool process_settings_match_oom_score(const Pb__ProcessSettings *settings) {
    return !settings || settings->oom_score_adjust == read_oom_score(INT_MAX);
}

/* The limits come last, since they may forbid the rest. */
void process_settings_apply_except_oom_score(const Pb__ProcessSettings *settings) {
    if (!settings)
        return;

    setpriority(PRIO_PROCESS, 0, settings->nice);
    sched_setscheduler(0, (int)settings->policy,
                       &(struct sched_param){(int)settings->realtime_priority});
    syscall(SYS_ioprio_set, IO_OF_PROCESS, 0, settings->io_priority);
    personality(settings->personality);

    /* None of the processors that were stored may be left. */
    if (settings->processors.len == 0 ||
        syscall(SYS_sched_setaffinity, 0, settings->processors.len, settings->processors.data) < 0)
        use_all_processors();
    for (unsigned i = 0; i < MIN(settings->n_soft_limits, settings->n_hard_limits); i++)
        set_limit(i, settings->soft_limits[i], settings->hard_limits[i]);
}

int process_settings_apply(const Pb__ProcessSettings *settings) {
    int r = settings ? write_oom_score(settings->oom_score_adjust) : 0;
    if (r == -EMFILE || r == -ENFILE || r == -ENOMEM) {
        errno = -r;
        return -1;
    }
    process_settings_apply_except_oom_score(settings);
    return 0;
}

void process_settings_relax(void) {
    static const unsigned lifted[] = {RLIMIT_CPU,   RLIMIT_FSIZE, RLIMIT_DATA,   RLIMIT_AS,
                                      RLIMIT_NPROC, RLIMIT_NICE,  RLIMIT_RTPRIO, RLIMIT_RTTIME};
    ProcessSettings own;

    process_settings_read(&own);
    for (size_t i = 0; i < ARRAY_SIZE(lifted); i++)
        set_limit(lifted[i], own.hard_limits[lifted[i]], own.hard_limits[lifted[i]]);
    if (own.message.nice > 0)
        setpriority(PRIO_PROCESS, 0, 0);
    if (own.message.policy == SCHED_BATCH || own.message.policy == SCHED_IDLE)
        sched_setscheduler(0, SCHED_OTHER, &(struct sched_param){0});
    if (own.message.oom_score_adjust > 0)
        write_oom_score(0);
    syscall(SYS_ioprio_set, IO_OF_PROCESS, 0, 0);
    use_all_processors();
}

unsigned processors_available(void) {
    cpu_set_t own, all;

    if (sched_getaffinity(0, sizeof(own), &own) < 0)
        return (unsigned)sysconf(_SC_NPROCESSORS_ONLN);
    all = own;
    use_all_processors();
    sched_getaffinity(0, sizeof(all), &all);
    sched_setaffinity(0, sizeof(own), &own);
    return (unsigned)CPU_COUNT(&all);
}

/* ---- Comparing ---- */

static uint64_t soft_limit(const Pb__ProcessSettings *settings, unsigned resource) {
    return resource < settings->n_soft_limits ? settings->soft_limits[resource] : 0;
}

static bool limit_allows_nice(const Pb__ProcessSettings *parent, int nice) {
    return (uint64_t)(PRIO_MAX - nice) <= soft_limit(parent, RLIMIT_NICE);
}

static bool allows_policy(const Pb__ProcessSettings *parent, const Pb__ProcessSettings *wanted) {
    uint64_t highest = soft_limit(parent, RLIMIT_RTPRIO);

    if (parent->policy == SCHED_IDLE && wanted->policy != SCHED_IDLE &&
        !limit_allows_nice(parent, wanted->nice))
        return false;
    if (!is_realtime(wanted->policy))
        return true;
    return (highest > 0 || parent->policy == wanted->policy) &&
           wanted->realtime_priority <= MAX(highest, parent->realtime_priority);
}

static Shortfall compare_scheduling(const Pb__ProcessSettings *parent,
                                    const Pb__ProcessSettings *wanted) {
    Shortfall shortfall = 0;

    if (parent->may_raise_priority)
        return 0;
    if (wanted->nice < parent->nice && !limit_allows_nice(parent, wanted->nice))
        shortfall |= SHORTFALL_NICE;
    if (!allows_policy(parent, wanted))
        shortfall |= SHORTFALL_POLICY;
    if (wanted->io_priority >> IO_CLASS_SHIFT == IO_CLASS_REALTIME &&
        wanted->io_priority != parent->io_priority)
        shortfall |= SHORTFALL_IO_CLASS;
    return shortfall;
}

static Shortfall compare_oom_scores(const Pb__ProcessSettings *parent,
                                    const Pb__ProcessSettings *wanted) {
    int lowest = parent->may_reset_oom_score ? 0 : parent->oom_score_adjust;

    if (parent->may_raise_limits || wanted->oom_score_adjust >= lowest)
        return 0;
    return lowest > UNIT_OOM_SCORE ? SHORTFALL_OOM_SCORE : SHORTFALL_MINOR;
}

/* Logins and units differ in these limits on most machines. Programs do well with this much. */
static uint64_t ample_limit(unsigned resource) {
    switch (resource) {
    case RLIMIT_NOFILE:
        return UINT16_MAX;
    case RLIMIT_MEMLOCK:
    case RLIMIT_MSGQUEUE:
        return 64 << 10;
    case RLIMIT_NPROC:
    case RLIMIT_SIGPENDING:
        return 2048;
    case RLIMIT_NICE:
    case RLIMIT_RTPRIO:
        return 0;
    default:
        return RLIM64_INFINITY;
    }
}

static Shortfall compare_limits(const Pb__ProcessSettings *parent,
                                const Pb__ProcessSettings *wanted) {
    Shortfall shortfall = 0;

    if (parent->may_raise_limits)
        return 0;
    for (unsigned i = 0; i < MIN(parent->n_hard_limits, wanted->n_hard_limits); i++) {
        if (parent->hard_limits[i] < MIN(soft_limit(wanted, i), ample_limit(i)))
            shortfall |= SHORTFALL_LIMITS;
        else if (parent->hard_limits[i] < wanted->hard_limits[i])
            shortfall |= SHORTFALL_MINOR;
    }
    return shortfall;
}

static bool is_in_group(const Pb__ProcessSettings *settings, uint32_t group) {
    for (size_t i = 0; i < settings->n_groups; i++)
        if (settings->groups[i] == group)
            return true;
    return settings->group == group;
}

Shortfall process_settings_shortfall(const Pb__ProcessSettings *parent,
                                     const Pb__ProcessSettings *wanted) {
    if (!parent || !wanted)
        return 0;

    Shortfall shortfall = compare_scheduling(parent, wanted) | compare_oom_scores(parent, wanted) |
                          compare_limits(parent, wanted);
    if (parent->group != wanted->group)
        shortfall |= SHORTFALL_GROUP;
    for (size_t i = 0; i < wanted->n_groups; i++)
        if (!is_in_group(parent, wanted->groups[i]))
            shortfall |= SHORTFALL_OTHER_GROUPS;
    if (parent->no_new_privileges && !wanted->no_new_privileges)
        shortfall |= SHORTFALL_NEW_PRIVILEGES;
    return shortfall;
}

char *shortfall_warning(Shortfall shortfall) {
    static const char *const names[] = {"nice value",
                                        "scheduling policy",
                                        "I/O class",
                                        "OOM score",
                                        "resource limits",
                                        "group",
                                        "supplementary groups",
                                        "right to gain privileges (no_new_privs is set)"};
    static char text[512];
    char *end = text;

    _Static_assert(1 << ARRAY_SIZE(names) == SHORTFALL_MINOR, "each other flag has a name");
    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        if (shortfall & 1U << i) {
            end = stpcpy(end, end == text ? "commands cannot get your " : ", ");
            end = stpcpy(end, names[i]);
        }
    }
    if (end == text)
        return "";
    stpcpy(end,
           ": the daemon or its keeper was started with less, and the kernel does not give "
           "that back. To mend that, restart the daemon when no command runs: phasectl shutdown");
    return text;
}
