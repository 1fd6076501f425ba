#include "engine/insist.h"

#include <err.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    PAUSE_US = 10000,
    MOST_TRIES = 1000,
};

void wait_for_memory(unsigned tries) {
    if (tries >= MOST_TRIES)
        errx(EXIT_FAILURE,
             "stopping: there is no memory to finish a change, so none of it is stored");
    usleep(PAUSE_US);
}
