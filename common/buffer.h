/* A queue of bytes: written at the end, consumed at the start. All zeros is an empty buffer. */
#pragma once

#include <errno.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

typedef struct Buffer {
    uint8_t *bytes;
    size_t start, end, capacity;
} Buffer;

#define AUTO_BUFFER __attribute__((cleanup(buffer_free)))

int buffer_grow(Buffer *buffer, size_t room);
void buffer_consume(Buffer *buffer, size_t size);
void buffer_free(Buffer *buffer);

static inline size_t buffer_size(const Buffer *buffer) {
    return buffer->end - buffer->start;
}

static inline void *buffer_data(const Buffer *buffer) {
    return buffer->start ? buffer->bytes + buffer->start : buffer->bytes;
}

static inline size_t buffer_room(const Buffer *buffer) {
    return buffer->capacity - buffer->end;
}

/* Room for at least `size` more bytes, or NULL. The caller moves `end` past what it writes. */
static inline void *buffer_reserve(Buffer *buffer, size_t size) {
    if ((!buffer->bytes || buffer_room(buffer) < size) && buffer_grow(buffer, size) < 0)
        return NULL;
    return buffer->bytes + buffer->end;
}

static inline int buffer_append(Buffer *buffer, const void *bytes, size_t size) {
    if (size == 0)
        return 0;
    void *room = buffer_reserve(buffer, size);
    if (!room)
        return -ENOMEM;
    memcpy(room, bytes, size);
    buffer->end += size;
    return 0;
}

static inline void buffer_clear(Buffer *buffer) {
    buffer_consume(buffer, buffer_size(buffer));
}
