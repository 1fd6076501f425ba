/* Wiring: what starts in which order, and stops in the reverse. */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "background.h"
#include "config.h"
#include "home.h"
#include "keeper/keeper.h"
#include "kinds/kinds.h"
#include "proto/calendar/zone.h"
#include "registry/registry.h"
#include "server/server.h"

static Runtime runtime;
static Registry registry;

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

    /* Every file is made with a mode of its own: private, or by the umask of a client. */
    umask(0);
    require(chdir("/") < 0 ? -errno : 0, "change to the root directory");
}

/* Returns the limit as it was. */
static uint64_t raise_descriptor_limit(void) {
    struct rlimit limit;
    require(getrlimit(RLIMIT_NOFILE, &limit) < 0 ? -errno : 0, "read the limit on descriptors");
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
    return limit.rlim_cur;
}

static void on_stop_signal(SignalListener *listener) {
    loop_stop(&runtime.loop);
}

static void start_runtime(void) {
    static SignalListener terminate = {.caught = on_stop_signal};
    static SignalListener interrupt = {.caught = on_stop_signal};

    runtime.kind_of = kind_of;
    runtime.registry = &registry;
    list_init(&runtime.observers);
    require(zones_open(), "set up time zones");
    require(loop_init(&runtime.loop), "set up the loop");
    require(signals_init(&runtime.signals, &runtime.loop), "catch signals");
    require(pool_init(&runtime.pool, &runtime.loop), "start the thread pool");
    inotify_setup(&runtime.inotify, &runtime.loop);
    wall_setup(&runtime.wall, &runtime.loop);
    signals_listen(&runtime.signals, SIGTERM, &terminate);
    signals_listen(&runtime.signals, SIGINT, &interrupt);
}

static void stop_runtime(void) {
    pool_destroy(&runtime.pool);
    inotify_destroy(&runtime.inotify);
    wall_destroy(&runtime.wall);
    signals_destroy(&runtime.signals);
    loop_destroy(&runtime.loop);
}

static int serve(const Config *config, const Places *places, Fault *fault) {
    Server server;

    int r = server_open(&server, &runtime, places, fault);
    if (r == 0) {
        if (config->background)
            require(background_ready(), "detach");
        warnx("ready at %s", places_socket(places));
        r = loop_run(&runtime.loop);
        if (r < 0)
            fault_system(fault, -r, "the loop cannot go on");
    }
    server_close(&server);
    return r;
}

int main(int argc, char **argv) {
    static Places places;
    Fault fault;

    if (argc == 2 && strcmp(argv[0], KEEPER_NAME) == 0)
        return keeper_main(argv[1]);

    Config config = config_parse(argc, argv);
    if (config.background)
        background_drop_descriptors();
    if (places_find(&places, &fault) < 0)
        errx(EXIT_FAILURE, "%s", fault.message);
    prepare_process();

    AUTO_CLOSE int home = home_claim(&places, &fault);
    if (home == -EALREADY && config.background)
        return EXIT_SUCCESS;
    if (home < 0)
        errx(EXIT_FAILURE, "%s", fault.message);
    if (config.background)
        require(background_enter(), "detach");

    RegistryOptions options = {places.state, config.retention, raise_descriptor_limit()};
    start_runtime();
    int r = registry_open(&registry, &runtime, options, &fault) ?: serve(&config, &places, &fault);
    registry_close(&registry);
    stop_runtime();
    if (r < 0)
        errx(EXIT_FAILURE, "%s", fault.message);
    return EXIT_SUCCESS;
}
