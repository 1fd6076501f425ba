/* Wiring: what starts in which order, and stops in the reverse. */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <malloc.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "background.h"
#include "common/calendar/zone.h"
#include "common/signals.h"
#include "config.h"
#include "guard.h"
#include "home.h"
#include "keeper/keeper.h"
#include "keeper/unit_stop.h"
#include "keeper/wrapper.h"
#include "kinds/kinds.h"
#include "kinds/stored/orders.h"
#include "kinds/stored/stored_plan.h"
#include "loop/scheduler.h"
#include "server/server.h"
#include "service/journal.h"
#include "service/kernel.h"
#include "service/own_unit.h"
#include "service/supervisor.h"
#include "state/folder.h"
#include "state/host.h"
#include "store/vfs.h"

enum {
    EXIT_USAGE = 125,
    FILES_PATIENCE_MS = 2000, /* at a stop, for each call that is under way */
    WATCHES_PATIENCE_MS = 500,
};

static Runtime runtime;
static ProcessSettings own_settings;
static Supervisor supervisor;
static Places places;

static void require(int result, const char *action) {
    if (result < 0)
        errx(EXIT_FAILURE, "cannot %s: %s", action, strerror(-result));
}

static void prepare_process(void) {
    /* A closed standard descriptor would be given to a socket, which would then get the log. */
    int fd;
    while ((fd = open("/dev/null", O_RDWR)) >= 0 && fd <= STDERR_FILENO)
        continue;
    fd_close(&fd);

    /* The keeper is our only child, and its status tells nothing that its socket does not. */
    signal(SIGCHLD, SIG_IGN);

    /* Else malloc() would put off merging small chunks, and then stall over 100,000 at once. */
    mallopt(M_MXFAST, 0);

    /*
     * A busy socket's chunks would make the heap grow and shrink in each turn. Once malloc() has
     * freed a block this large, it keeps twice as much. mallopt() would stop it from adapting.
     */
    void *volatile block = malloc(512 * KIB);
    free(block);

    /* Every file is made with a mode of its own: private, or by the umask of a client. */
    umask(0);
    require(chdir("/") < 0 ? -errno : 0, "change to the root directory");
}

/* Returns the limit as it was. */
static uint64_t raise_descriptor_limit(void) {
    struct rlimit limit;
    require(getrlimit(RLIMIT_NOFILE, &limit) < 0 ? -errno : 0, "read the limit on descriptors");
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
    runtime.first_reserved_fd = (int)(limit.rlim_max - MIN(limit.rlim_max / 8, LIMIT_RESERVED_FDS));

    /* Once there are threads, the kernel stalls for milliseconds each time that the table grows. */
    close(fcntl(STDIN_FILENO, F_DUPFD, (int)MIN(limit.rlim_max, LIMIT_CLIENTS) - 1));
    return limit.rlim_cur;
}

static void on_stop_signal(SignalListener *listener) {
    loop_stop(&runtime.loop);
}

static void describe_state(char *line, size_t size) {
    Pb__Stopping counts = server_count_stopping(&runtime);
    snprintf(line, size, "%" PRIu64 " running, %" PRIu64 " queued, %" PRIu64 " waiting",
             counts.running, counts.queued, counts.waiting);
}

static void start_runtime(const Config *config) {
    static SignalListener terminate = {.caught = on_stop_signal};
    static SignalListener interrupt = {.caught = on_stop_signal};

    runtime.kind_of = kind_of;
    runtime.topics = MAP_BY_NAME;
    runtime.triggers = runtime.plans = MAP_BY_ID;
    runtime.places = &places;
    list_init(&runtime.observers);
    require(zones_open(), "set up time zones");
    require(loop_init(&runtime.loop), "set up the loop");
    require(signals_init(&runtime.signals, &runtime.loop), "catch signals");
    require(pool_init(&runtime.pool, &runtime.loop), "start the thread pool");
    require(journal_open(config->background ? state_folder_path() : NULL), "open the log");
    supervisor_init(&supervisor, &runtime.loop, describe_state);
    inotify_setup(&runtime.inotify, &runtime.loop);
    wall_setup(&runtime.wall, &runtime.loop);
    signals_listen(&runtime.signals, SIGTERM, &terminate);
    signals_listen(&runtime.signals, SIGINT, &interrupt);
}

/* A thread that hangs may outlive the process, and would keep its lock and its sockets open. */
static void exit_despite_threads(int status) {
    journal_say(LOG_WARNING, "stopping while a call on a file has not returned; a mount may hang");
    journal_close();
    closefrom(STDIN_FILENO);
    _exit(status);
}

static void stop_runtime(int status) {
    if (!pool_finish(&runtime.pool, FILES_PATIENCE_MS) ||
        !inotify_finish_pool(&runtime.inotify, WATCHES_PATIENCE_MS))
        exit_despite_threads(status);
    pool_destroy(&runtime.pool);
    journal_close();
    inotify_destroy(&runtime.inotify);
    wall_destroy(&runtime.wall);
    signals_destroy(&runtime.signals);
    loop_destroy(&runtime.loop);
}

/* Whoever happens to start the daemon must not decide how it serves everyone else. */
static void drop_inheritance(void) {
    static const char *const variables[] = {
        "NOTIFY_SOCKET", "WATCHDOG_USEC", "WATCHDOG_PID", "JOURNAL_STREAM", KEEPER_DELEGATED,
        "TMPDIR",        "SQLITE_TMPDIR", "HOSTALIASES",  "LOCALDOMAIN",    "RES_OPTIONS"};

    for (size_t i = 0; i < ARRAY_SIZE(variables); i++)
        unsetenv(variables[i]);
    signals_restore_defaults();
    process_settings_relax();
}

static void enter_background(void) {
    require(background_enter(), "detach");
    if (own_unit_enter())
        setenv(KEEPER_DELEGATED, "1", true);
}

static void serve(const Config *config, Server *server) {
    guard_open(server);
    if (config->background)
        require(background_ready(), "detach");
    journal_say(LOG_NOTICE, "ready at %s", places_socket(&places));
    supervisor_ready(&supervisor);
    engine_run(runtime.engine);
    scheduler_shorten_slice();
    require(loop_run(&runtime.loop), "go on with the loop");
    supervisor_stopping(&supervisor);
    guard_close();
}

/* One that a client starts in its place would not have the same configuration. */
static bool may_be_replaced(const Config *config) {
    return config->background && !places.socket_was_named &&
           config->retention.age == LIMIT_KEPT_AGE && config->retention.size == LIMIT_KEPT_SIZE;
}

static int start_engine(const Config *config, uint64_t open_files, Fault *fault) {
    EngineOptions options = {
        .state_folder = places.state,
        .retention = config->retention,
        .open_files = open_files,
        .process = &own_settings.message,
        .on_order = orders_carry_out,
        .context = &runtime,
        .on_counts = supervisor_is_present() ? &supervisor.changed : NULL,
    };

#ifdef PHASE_CHECK_INVARIANTS
    options.checks_invariants = true;
#endif
    process_settings_read_with_privileges(&own_settings);
    return engine_start(&runtime.loop, options, &runtime.engine, fault);
}

/* Returns the exit status, or an error that kept it from starting. */
static int run(const Config *config, int activation, Fault *fault) {
    uint64_t open_files = raise_descriptor_limit();
    Server server = {0};

    if (host_claim(fault) < 0 || vfs_open(fault) < 0)
        return -fault->number;
    start_runtime(config);
    int r = start_engine(config, open_files, fault);
    if (r == 0) {
        r = server_open(&server, &runtime, &places, activation, fault);
        if (may_be_replaced(config))
            server.replaceable = &own_settings.message;
        if (r == 0)
            serve(config, &server);
        engine_begin_stop(runtime.engine);
        server_close(&server);
        stored_plans_rest(&runtime);
        engine_stop(runtime.engine);
    }
    vfs_close();
    if (r == 0 && engine_counts(runtime.engine).running_commands == 0)
        host_release();
    int status = r < 0 || server.lost.number ? EXIT_FAILURE : EXIT_SUCCESS;
    stop_runtime(status);
    return r < 0 ? r : status;
}

/* Says why it cannot start, also to the clients of a unit, and returns the exit status. */
static int refuse(int activation, const Fault *fault, int status) {
    warnx("%s", fault->message);
    if (activation < 0)
        return status;
    server_refuse_waiting(activation, fault);
    return supervisor_fail(activation, fault->number);
}

int main(int argc, char **argv) {
    Config config;
    Fault fault;

    if (argc == 2 && strcmp(argv[0], KEEPER_NAME) == 0)
        return keeper_main();
    if (argc > 3 && strcmp(argv[1], WRAPPER_OPTION) == 0)
        return wrapper_main(argv + 2);

    if (config_parse(argc, argv, &config, &fault) < 0)
        return refuse(supervisor_socket(), &fault, EXIT_USAGE);
    if (config.unit_to_stop)
        return unit_stop_main(config.unit_to_stop);
    if (config.background) {
        background_drop_descriptors();
        drop_inheritance();
    }
    int activation = config.background ? -1 : supervisor_socket();
    if (kernel_check(&fault) < 0)
        return refuse(activation, &fault, EXIT_FAILURE);
    int r = places_find(&places, &fault);
    prepare_process();

    AUTO_CLOSE int home = r < 0 ? r : home_claim(&places, activation >= 0, &fault);
    if (home == -EALREADY && config.background)
        return EXIT_SUCCESS;
    if (home >= 0 && config.background)
        enter_background();
    r = home < 0 ? home : run(&config, activation, &fault);
    return r < 0 ? refuse(activation, &fault, EXIT_FAILURE) : r;
}
