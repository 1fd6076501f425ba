/* protobuf-c copies each field that it unpacks, so it is given an event without its large data. */
#include "proto/reply.h"

#include "proto/limits.h"

#define LARGE_DATA (512 * KIB)

/* A field's key is its number, and three bits for its encoding. */
#define ENCODING(key) ((key)&7)
#define KEY_OF_BYTES(number) ((number) << 3 | PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED)

static void skip(ProtobufCBinaryData *bytes, size_t size) {
    *bytes = bytes_of(bytes->data + size, bytes->len - size);
}

static bool read_varint(ProtobufCBinaryData *bytes, uint64_t *ret) {
    *ret = 0;
    for (unsigned shift = 0; shift < 64 && bytes->len > 0; shift += 7) {
        uint8_t byte = *bytes->data;
        skip(bytes, 1);
        *ret |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return true;
    }
    return false;
}

/* Moves past one field, and returns its key. 0 unless it is a varint or has a length. */
static uint64_t read_field(ProtobufCBinaryData *message, ProtobufCBinaryData *ret_content) {
    uint64_t key, value;

    if (!read_varint(message, &key) || !read_varint(message, &value))
        return 0;
    if (ENCODING(key) == PROTOBUF_C_WIRE_TYPE_VARINT)
        return key;
    if (ENCODING(key) != PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED || value > message->len)
        return 0;
    *ret_content = bytes_of(message->data, (size_t)value);
    skip(message, (size_t)value);
    return key;
}

/* A packed Event: its `data`, and the fields on either side. */
typedef struct EventParts {
    ProtobufCBinaryData before, data, after;
} EventParts;

static bool find_large_data(ProtobufCBinaryData reply, EventParts *ret) {
    ProtobufCBinaryData event = {0};

    if (read_field(&reply, &event) != KEY_OF_BYTES(PB__REPLY__BODY_EVENT) || reply.len > 0)
        return false;
    *ret = (EventParts){.after = event};
    uint64_t key;
    do {
        ret->before = bytes_of(event.data, event.len - ret->after.len);
        key = read_field(&ret->after, &ret->data);
    } while (key != 0 && key != KEY_OF_BYTES(PB__EVENT__HAS_DATA_DATA));
    return key != 0 && ret->data.len >= LARGE_DATA && ret->after.len > 0;
}

static int unpack_around_data(const EventParts *parts, Arena *arena, Pb__Reply **ret) {
    size_t size = parts->before.len + parts->after.len;
    uint8_t *others = arena_alloc(arena, size);
    Pb__Reply *reply = arena_alloc(arena, sizeof(*reply));

    if (!others || !reply)
        return -ENOMEM;
    memcpy(others, parts->before.data, parts->before.len);
    memcpy(others + parts->before.len, parts->after.data, parts->after.len);
    pb__reply__init(reply);
    int r = message_unpack(bytes_of(others, size), &pb__event__descriptor, arena, &reply->event);
    if (r < 0)
        return r;

    reply->body_case = PB__REPLY__BODY_EVENT;
    reply->event->has_data_case = PB__EVENT__HAS_DATA_DATA;
    reply->event->data = parts->data;
    *parts->after.data = '\0';
    *ret = reply;
    return 1;
}

int reply_take(Buffer *in, Arena *arena, Buffer *holder, Pb__Reply **ret) {
    ProtobufCBinaryData later = bytes_of_buffer(in), frame;
    EventParts parts;

    /* The frames behind it are copied instead, which pays only if they are smaller. */
    if (later.len < LARGE_DATA || !frames_split(&later, &frame) || frame.len > LIMIT_FRAME ||
        later.len > frame.len || !find_large_data(frame, &parts))
        return frame_take(in, &pb__reply__descriptor, arena, (ProtobufCMessage **)ret);

    *holder = *in;
    *in = (Buffer){0};
    if (buffer_append(in, later.data, later.len) < 0)
        return -ENOMEM;
    return unpack_around_data(&parts, arena, ret);
}
