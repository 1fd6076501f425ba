#include "common/buffer.h"

#include "common/macros.h"
#include "common/pages.h"

enum {
    SMALLEST = 256,
    LARGEST_KEPT = 4 << 20, /* an emptied buffer beyond this gives its memory back */
};

int buffer_grow(Buffer *buffer, size_t room) {
    size_t size = buffer_size(buffer);

    /* Sliding only past at least as many consumed bytes keeps the copying linear. */
    if (buffer->bytes && buffer->start >= size) {
        memmove(buffer->bytes, buffer->bytes + buffer->start, size);
        buffer->start = 0;
        buffer->end = size;
        if (buffer_room(buffer) >= room)
            return 0;
    }

    size_t capacity = MAX(buffer->end + room, 2 * buffer->capacity + SMALLEST);
    uint8_t *bytes = realloc(buffer->bytes, capacity);
    if (!bytes)
        return -ENOMEM;
    pages_prefer_huge(bytes, capacity);
    buffer->bytes = bytes;
    buffer->capacity = capacity;
    return 0;
}

void buffer_consume(Buffer *buffer, size_t size) {
    buffer->start += size;
    if (buffer->start < buffer->end)
        return;
    buffer->start = buffer->end = 0;
    if (buffer->capacity > LARGEST_KEPT)
        buffer_free(buffer);
}

void buffer_free(Buffer *buffer) {
    free(buffer->bytes);
    *buffer = (Buffer){0};
}
