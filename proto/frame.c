#include "proto/frame.h"

#include <endian.h>

#include "proto/limits.h"

#define HEADER_SIZE sizeof(uint32_t)

/* Empty fields grow eighty-fold when unpacked, so a frame gets its own size and this much more. */
#define UNPACK_ALLOWANCE (32 * MIB)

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
    uint8_t *frame = buffer_reserve(out, HEADER_SIZE + size);
    if (!frame)
        return -ENOMEM;

    uint32_t header = htole32((uint32_t)size);
    memcpy(frame, &header, HEADER_SIZE);
    out->end += HEADER_SIZE + protobuf_c_message_pack(message, frame + HEADER_SIZE);
    return 0;
}

static size_t announced_size(const Buffer *in) {
    uint32_t header;
    memcpy(&header, in->bytes + in->start, HEADER_SIZE);
    return le32toh(header);
}

bool frame_ready(const Buffer *in) {
    if (buffer_size(in) < HEADER_SIZE)
        return false;
    size_t size = announced_size(in);
    return size > LIMIT_FRAME || buffer_size(in) - HEADER_SIZE >= size;
}

int frame_take(Buffer *in, const ProtobufCMessageDescriptor *type, Arena *arena,
               ProtobufCMessage **ret) {
    if (!frame_ready(in))
        return 0;
    size_t size = announced_size(in);
    if (size > LIMIT_FRAME)
        return -EMSGSIZE;

    Unpacking unpacking = {.arena = arena, .allowance = size + UNPACK_ALLOWANCE};
    ProtobufCAllocator allocator = {unpacking_alloc, unpacking_free, &unpacking};
    ProtobufCMessage *message =
        protobuf_c_message_unpack(type, &allocator, size, in->bytes + in->start + HEADER_SIZE);
    if (!message)
        return unpacking.out_of_memory ? -ENOMEM : -EBADMSG;

    buffer_consume(in, HEADER_SIZE + size);
    *ret = message;
    return 1;
}

Pb__Error error_message(int number, const char *text) {
    Pb__Error error = PB__ERROR__INIT;
    error.code = (char *)strerrorname_np(number);
    error.message = (char *)(text ?: strerrordesc_np(number));
    error.number = number;
    return error;
}
