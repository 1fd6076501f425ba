/* The program behind `phasectl top`. It is apart so that no other command loads ncurses. */
#include <poll.h>

#include "cli/die.h"
#include "common/clock.h"
#include "top/draw.h"
#include "top/keys.h"
#include "top/screen.h"

#define FRAME_PAUSE (100 * NS_PER_MS)

/* Returns whether a key has come. */
static bool wait_until(const Feed *feed, uint64_t deadline) {
    struct pollfd fds[] = {{.fd = STDIN_FILENO, .events = POLLIN},
                           {.fd = phase_fd(feed->phase), .events = POLLIN}};
    uint64_t now = clock_now();
    struct timespec left = clock_timespec(MAX(deadline, now) - now);

    ppoll(fds, ARRAY_SIZE(fds), &left, NULL);
    if (fds[0].revents & (POLLHUP | POLLERR))
        exit(EXIT_TROUBLE);
    return fds[0].revents != 0;
}

int main(int argc, char **argv) {
    static Feed feed;
    View view = {.feed = &feed};
    uint64_t drawn_at = 0;

    if (argc > 1)
        die("%s takes no arguments; see 'phasectl top --help'", argv[0]);
    screen_open();
    feed_open(&feed);
    while (keys_take(&view)) {
        uint64_t next = feed_advance(&feed);

        /* With no change, the clocks on the screen still move. */
        uint64_t frame = drawn_at + (feed.changed ? FRAME_PAUSE : NS_PER_S);
        if (clock_now() >= frame) {
            view_arrange(&view);
            feed_follow(&feed, view.selected_job);
            draw(&view);
            feed.changed = false;
            drawn_at = clock_now();
        } else if (wait_until(&feed, MIN(next, frame))) {
            drawn_at = 0;
        }
    }
    view_free(&view);
    feed_close(&feed);
    return EXIT_SUCCESS;
}
