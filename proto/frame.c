#include "proto/frame.h"

#include <endian.h>

#include "common/macros.h"
#include "proto/limits.h"

typedef struct Unpacking {
    Arena *arena;
    size_t allowance;
    bool out_of_memory;
} Unpacking;

static void *unpacking_alloc(void *context, size_t size) {
    Unpacking *unpacking = context;
    if (size > unpacking->allowance)
        return NULL;
    unpacking->allowance -= size;
    char *memory = arena_alloc(unpacking->arena, size + 1);
    if (memory)
        memory[size] = '\0';
    else
        unpacking->out_of_memory = true;
    return memory;
}

static void unpacking_free(void *context, void *memory) {
    /* It goes with the arena. */
}

int frame_put(Buffer *out, const ProtobufCMessage *message) {
    size_t size = protobuf_c_message_get_packed_size(message);
    if (size > LIMIT_FRAME)
        return -EMSGSIZE;
    uint8_t *frame = buffer_reserve(out, FRAME_HEADER + size);
    if (!frame)
        return -ENOMEM;

    uint32_t header = htole32((uint32_t)size);
    memcpy(frame, &header, FRAME_HEADER);
    out->end += FRAME_HEADER + protobuf_c_message_pack(message, frame + FRAME_HEADER);
    return 0;
}

typedef struct Packing {
    ProtobufCBuffer sink;
    Buffer *out, *field;
    int result;
} Packing;

static void packing_append(ProtobufCBuffer *sink, size_t size, const uint8_t *bytes) {
    Packing *packing = CONTAINER_OF(sink, Packing, sink);
    Buffer *out = packing->out, *field = packing->field;

    if (packing->result < 0)
        return;
    if (bytes != buffer_data(field) || size != buffer_size(field) ||
        buffer_size(out) > field->start) {
        packing->result = buffer_append(out, bytes, size);
        return;
    }
    field->start -= buffer_size(out);
    memcpy(buffer_data(field), buffer_data(out), buffer_size(out));
    buffer_free(out);
    *out = *field;
    *field = (Buffer){0};
}

int frame_put_around(Buffer *out, const ProtobufCMessage *message, Buffer *field) {
    size_t size = protobuf_c_message_get_packed_size(message), earlier = buffer_size(out);
    if (size > LIMIT_FRAME)
        return -EMSGSIZE;

    uint32_t header = htole32((uint32_t)size);
    Packing packing = {{packing_append}, out, field, buffer_append(out, &header, FRAME_HEADER)};
    protobuf_c_message_pack_to_buffer(message, &packing.sink);
    if (packing.result < 0)
        out->end = out->start + earlier;
    return packing.result;
}

static size_t announced_size(const Buffer *in) {
    uint32_t header;
    memcpy(&header, in->bytes + in->start, FRAME_HEADER);
    return le32toh(header);
}

size_t frame_missing(const Buffer *in) {
    if (buffer_size(in) < FRAME_HEADER || frame_ready(in))
        return 0;
    return FRAME_HEADER + announced_size(in) - buffer_size(in);
}

bool frame_ready(const Buffer *in) {
    if (buffer_size(in) < FRAME_HEADER)
        return false;
    size_t size = announced_size(in);
    return size > LIMIT_FRAME || buffer_size(in) - FRAME_HEADER >= size;
}

/* A message begins with its first field's number, and three bits for that field's encoding. */
bool frame_any_begins_with(const Buffer *in, unsigned field) {
    for (Buffer rest = *in; frame_ready(&rest);
         rest.start += FRAME_HEADER + announced_size(&rest)) {
        size_t size = announced_size(&rest);
        if (size > LIMIT_FRAME || (size > 0 && rest.bytes[rest.start + FRAME_HEADER] >> 3 == field))
            return true;
    }
    return false;
}

/* As frame_take(), but it leaves the frame there, and returns its whole size in place of 1. */
static int frame_peek(const Buffer *in, const ProtobufCMessageDescriptor *type, Arena *arena,
                      ProtobufCMessage **ret) {
    if (!frame_ready(in))
        return 0;
    size_t size = announced_size(in);
    if (size > LIMIT_FRAME)
        return -EMSGSIZE;
    int r = message_unpack(bytes_of(in->bytes + in->start + FRAME_HEADER, size), type, arena, ret);
    return r < 0 ? r : (int)(FRAME_HEADER + size);
}

int frame_take(Buffer *in, const ProtobufCMessageDescriptor *type, Arena *arena,
               ProtobufCMessage **ret) {
    int r = frame_peek(in, type, arena, ret);
    if (r > 0)
        buffer_consume(in, (size_t)r);
    return MIN(r, 1);
}

int frames_next(ProtobufCBinaryData *frames, const ProtobufCMessageDescriptor *type, Arena *arena,
                void *ret) {
    int size = frame_peek(&(Buffer){.bytes = frames->data, .end = frames->len}, type, arena, ret);
    if (size <= 0)
        return size == -ENOMEM ? size : -EBADMSG;
    *frames = bytes_of(frames->data + size, frames->len - (size_t)size);
    return 0;
}

bool frames_split(ProtobufCBinaryData *frames, ProtobufCBinaryData *ret) {
    Buffer in = {.bytes = frames->data, .end = frames->len};

    if (frames->len < FRAME_HEADER || announced_size(&in) > frames->len - FRAME_HEADER)
        return false;
    *ret = bytes_of(frames->data + FRAME_HEADER, announced_size(&in));
    *frames = bytes_of(ret->data + ret->len, frames->len - FRAME_HEADER - ret->len);
    return true;
}

uint8_t *frame_write(uint8_t *room, ProtobufCBinaryData bytes) {
    uint32_t size = htole32((uint32_t)bytes.len);

    room = mempcpy(room, &size, FRAME_HEADER);
    return bytes.len > 0 ? mempcpy(room, bytes.data, bytes.len) : room;
}

ProtobufCBinaryData message_pack(const ProtobufCMessage *message, Arena *arena) {
    uint8_t *bytes = arena_alloc(arena, protobuf_c_message_get_packed_size(message));
    if (!bytes)
        return bytes_of(NULL, 0);
    return bytes_of(bytes, protobuf_c_message_pack(message, bytes));
}

int message_unpack(ProtobufCBinaryData bytes, const ProtobufCMessageDescriptor *type, Arena *arena,
                   void *ret) {
    Unpacking unpacking = {.arena = arena, .allowance = bytes.len + LIMIT_UNPACKING};
    ProtobufCAllocator allocator = {unpacking_alloc, unpacking_free, &unpacking};

    ProtobufCMessage *message = protobuf_c_message_unpack(type, &allocator, bytes.len, bytes.data);
    if (!message)
        return unpacking.out_of_memory ? -ENOMEM : -EBADMSG;
    memcpy(ret, &message, sizeof(message));
    return 0;
}

Pb__Error error_message(int number, const char *text) {
    Pb__Error error = PB__ERROR__INIT;
    error.code = (char *)strerrorname_np(number);
    error.message = (char *)(text ? text : strerrordesc_np(number));
    error.number = number;
    return error;
}

int bytes_replace(ProtobufCBinaryData *field, ProtobufCBinaryData bytes) {
    void *copy = NULL;

    if (bytes.len > 0) {
        copy = malloc(bytes.len);
        if (!copy)
            return -ENOMEM;
        memcpy(copy, bytes.data, bytes.len);
    }
    free(field->data);
    *field = bytes_of(copy, bytes.len);
    return 0;
}
