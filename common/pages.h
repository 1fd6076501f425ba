#pragma once

#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

/* For memory from malloc() that will soon be filled: small pages cost more to fault in than to
 * fill. */
static inline void pages_prefer_huge(void *memory, size_t size) {
    if (size < (size_t)4 << 20)
        return;
    size_t offset = (uintptr_t)memory % (size_t)getpagesize();
    madvise((char *)memory - offset, offset + size, MADV_HUGEPAGE);
}
