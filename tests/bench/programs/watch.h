/* For programs that time a save until they hear of it. */
#pragma once

#include <fcntl.h>

#include "tests/bench/programs/bench.h"

#define WATCHED "watched"
#define SAVED WATCHED "/file"

static inline void save(void) {
    AUTO_CLOSE int fd = open(SAVED, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    REQUIRE(write(fd, PAYLOAD, PAYLOAD_SIZE) == PAYLOAD_SIZE);
}
