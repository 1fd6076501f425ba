/* Messages on a stream: four bytes of size, least significant first, and then the message. */
#pragma once

#include <stdbool.h>

#include "common/arena.h"
#include "common/buffer.h"
#include "phase.pb-c.h"

#define FRAME_HEADER sizeof(uint32_t)

/* 0, -ENOMEM, or -EMSGSIZE beyond LIMIT_FRAME. */
int frame_put(Buffer *out, const ProtobufCMessage *message);

/* Room to leave before and after a large field's bytes, for frame_put_around(). */
#define FRAME_MARGIN ((size_t)512 << 10)

/*
 * The same, where `field` holds one of the message's fields of bytes. If its margin allows, those
 * are not copied: the output moves in around them, and `field` is left empty.
 */
int frame_put_around(Buffer *out, const ProtobufCMessage *message, Buffer *field);

/* How many more bytes the first frame needs, once its size is known. */
size_t frame_missing(const Buffer *in);

/* Whether frame_take() has something to say. */
bool frame_ready(const Buffer *in);

/* Whether frame_take() would come to a message with that first field, below 16, or to -EMSGSIZE. */
bool frame_any_begins_with(const Buffer *in, unsigned field);

/*
 * Consumes the first frame and unpacks it into `arena`. 1 with a message, 0 while the frame is
 * incomplete, -EMSGSIZE beyond LIMIT_FRAME, -EBADMSG, or -ENOMEM. A NUL follows each field of
 * bytes that is not empty.
 */
int frame_take(Buffer *in, const ProtobufCMessageDescriptor *type, Arena *arena,
               ProtobufCMessage **ret);

/* For frames that are all there: unpacks the first, and moves past it. 0, -EBADMSG or -ENOMEM. */
int frames_next(ProtobufCBinaryData *frames, const ProtobufCMessageDescriptor *type, Arena *arena,
                void *ret);

/* The same without unpacking. False if no whole frame is left. */
bool frames_split(ProtobufCBinaryData *frames, ProtobufCBinaryData *ret);

/* Puts any bytes in a frame, and returns its end. */
uint8_t *frame_write(uint8_t *room, ProtobufCBinaryData bytes);

static inline ProtobufCBinaryData bytes_of(const void *data, size_t size) {
    return (ProtobufCBinaryData){.data = (uint8_t *)data, .len = size};
}

static inline ProtobufCBinaryData bytes_of_string(const char *string) {
    return bytes_of(string, strlen(string));
}

static inline ProtobufCBinaryData bytes_of_buffer(const Buffer *buffer) {
    return bytes_of(buffer_data(buffer), buffer_size(buffer));
}

/* Empty if memory runs out, which `arena->failed` then tells. */
static inline ProtobufCBinaryData bytes_copy(Arena *arena, ProtobufCBinaryData bytes) {
    void *copy = bytes.len > 0 ? arena_copy(arena, bytes.data, bytes.len) : NULL;
    return bytes_of(copy, copy ? bytes.len : 0);
}

/* Frees the bytes of `field`, and gives it a copy of these from malloc(3). 0 or -ENOMEM. */
int bytes_replace(ProtobufCBinaryData *field, ProtobufCBinaryData bytes);

/* The arguments of a "%.*s". */
#define BYTES_ARGS(bytes) (int)(bytes).len, ((bytes).len ? (const char *)(bytes).data : "")

/* With no text, it takes the number's own. */
Pb__Error error_message(int number, const char *text);

static inline bool bytes_equal(ProtobufCBinaryData a, ProtobufCBinaryData b) {
    return a.len == b.len && (a.len == 0 || memcmp(a.data, b.data, a.len) == 0);
}

/* One message without a frame, in an arena. `data` is NULL when memory runs out. */
ProtobufCBinaryData message_pack(const ProtobufCMessage *message, Arena *arena);

/* As frame_take() unpacks: 0, -EBADMSG or -ENOMEM. `ret` points to a pointer to such a message. */
int message_unpack(ProtobufCBinaryData bytes, const ProtobufCMessageDescriptor *type, Arena *arena,
                   void *ret);
