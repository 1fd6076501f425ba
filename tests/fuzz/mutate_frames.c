/* Most changes to a frame's bytes spoil a size. This changes one field, and mends those around it.
 */
#include <endian.h>

#include "tests/fuzz/fuzz.h"

enum {
    GROWTH = 32, /* of a field in one change */
    VARINT_MORE = 0x80,
};

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t most);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed);

static ProtobufCBinaryData mutate_bytes(ProtobufCBinaryData bytes, Arena *arena) {
    uint8_t *copy = memcpy(arena_alloc(arena, bytes.len + GROWTH), bytes.data, bytes.len);
    return bytes_of(copy, LLVMFuzzerMutate(copy, bytes.len, bytes.len + GROWTH));
}

/* Unpacked as an Empty, a message has all its fields among the unknown ones. */
static ProtobufCBinaryData mutate_message(ProtobufCBinaryData bytes, Arena *arena) {
    ProtobufCMessage *message;

    if (random() % 4 == 0 || message_unpack(bytes, &pb__empty__descriptor, arena, &message) < 0 ||
        message->n_unknown_fields == 0)
        return mutate_bytes(bytes, arena);
    ProtobufCMessageUnknownField *field =
        &message->unknown_fields[random() % message->n_unknown_fields];
    if (field->wire_type != PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED)
        return mutate_bytes(bytes, arena);

    size_t prefix = 0;
    while (field->data[prefix++] & VARINT_MORE)
        continue;
    ProtobufCBinaryData inner =
        mutate_message(bytes_of(field->data + prefix, field->len - prefix), arena);

    uint8_t *next = field->data = arena_alloc(arena, sizeof(uint64_t) + inner.len);
    size_t size = inner.len;
    for (; size >= VARINT_MORE; size /= VARINT_MORE)
        *next++ = (uint8_t)(size | VARINT_MORE);
    *next++ = (uint8_t)size;
    memcpy(next, inner.data, inner.len);
    field->len = (size_t)(next - field->data) + inner.len;
    return message_pack(message, arena);
}

/* The body of one of the whole frames, or none. */
static ProtobufCBinaryData pick_frame(const uint8_t *data, size_t size) {
    ProtobufCBinaryData picked = {0};
    uint32_t header;

    for (size_t at = 0, count = 1; at + sizeof(header) <= size; at += le32toh(header)) {
        memcpy(&header, data + at, sizeof(header));
        at += sizeof(header);
        if (le32toh(header) <= size - at && (size_t)random() % count++ == 0)
            picked = bytes_of(data + at, le32toh(header));
    }
    return picked;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed) {
    Arena arena = {0};

    srandom(seed);
    ProtobufCBinaryData old = pick_frame(data, size);
    if (!old.data || random() % 8 == 0)
        return LLVMFuzzerMutate(data, size, most);

    /* The changed frame takes the old one's place, or comes before it. */
    ProtobufCBinaryData changed = mutate_message(old, &arena);
    uint32_t header = htole32((uint32_t)changed.len);
    uint8_t *start = old.data - sizeof(header), *rest = random() % 4 ? old.data + old.len : start;
    size_t rest_size = size - (size_t)(rest - data);
    size_t new_size = (size_t)(old.data - data) + changed.len + rest_size;
    if (new_size <= most) {
        memmove(old.data + changed.len, rest, rest_size);
        memcpy(mempcpy(start, &header, sizeof(header)), changed.data, changed.len);
        size = new_size;
    }
    arena_free(&arena);
    return size;
}
