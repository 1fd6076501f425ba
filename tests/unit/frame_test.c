#include "proto/frame.h"

#include "common/macros.h"
#include "common/utf8.h"
#include "proto/limits.h"
#include "proto/reply.h"
#include "tests/unit/suite.h"

static Buffer in;
static Arena arena;
static Pb__Caller *taken;

static int take(void) {
    return frame_take(&in, &pb__caller__descriptor, &arena, (ProtobufCMessage **)&taken);
}

static void append_header(uint32_t size) {
    for (int shift = 0; shift < 32; shift += 8)
        buffer_append(&in, &(uint8_t){(uint8_t)(size >> shift)}, 1);
}

START_TEST(a_frame_comes_whole_however_its_bytes_arrive) {
    Pb__Caller caller = PB__CALLER__INIT;
    Buffer out = {0};
    caller.directory = bytes_of("/a\0b", 4);
    ck_assert_int_eq(frame_put(&out, &caller.base), 0);

    for (size_t i = 0; i < buffer_size(&out); i++) {
        ck_assert_int_eq(take(), 0);
        buffer_append(&in, out.bytes + i, 1);
    }
    ck_assert_int_eq(take(), 1);
    ck_assert_uint_eq(taken->directory.len, 4);
    ck_assert_mem_eq(taken->directory.data, "/a\0b", 5);
    ck_assert_uint_eq(buffer_size(&in), 0);
    buffer_free(&out);
}

START_TEST(an_oversized_frame_is_refused_by_its_header) {
    append_header(LIMIT_FRAME);
    ck_assert_int_eq(take(), 0);
    buffer_clear(&in);
    append_header(LIMIT_FRAME + 1);
    ck_assert_int_eq(take(), -EMSGSIZE);
}

START_TEST(a_frame_that_would_swell_is_refused) {
    enum {
        FIELDS = 4 << 20
    };
    append_header(2 * FIELDS);
    for (int i = 0; i < FIELDS; i++)
        buffer_append(&in, "\x78\x00", 2); /* a field that the message does not have */
    ck_assert_int_eq(take(), -EBADMSG);
    ck_assert_uint_lt(arena.size, 110 * MIB);
}

static void put_event(uint64_t id, ProtobufCBinaryData data) {
    Pb__Reply reply = PB__REPLY__INIT;
    Pb__Event event = PB__EVENT__INIT;

    event.iteration = UINT64_MAX - id;
    event.name = "B\x80"; /* looks like the start of `data` */
    event.has_data_case = PB__EVENT__HAS_DATA_DATA;
    event.data = data;
    event.ids = &id;
    event.n_ids = 1;
    reply.body_case = PB__REPLY__BODY_EVENT;
    reply.event = &event;
    ck_assert_int_eq(frame_put(&in, &reply.base), 0);
}

START_TEST(a_reply_is_the_same_whether_or_not_its_data_is_copied) {
    static const struct {
        size_t size;
        bool stays;
    } cases[] = {{600 * KIB, false}, {2 * MIB, true}, {0, false}, {MIB, true}, {100, false}};
    static uint8_t data[2 * MIB];

    for (size_t i = 0; i < sizeof(data); i++)
        data[i] = (uint8_t)(i % 251 + 1);
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
        put_event(i, bytes_of(data, cases[i].size));
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        AUTO_BUFFER Buffer holder = {0};
        Pb__Reply *reply;

        ck_assert_int_eq(reply_take(&in, &arena, &holder, &reply), 1);
        ck_assert_int_eq(holder.bytes != NULL, cases[i].stays);
        const Pb__Event *event = reply->event;
        ck_assert(event->iteration == UINT64_MAX - i && event->n_ids == 1 && *event->ids == i);
        ck_assert_str_eq(event->name, "B\x80");
        ck_assert(event->has_data_case && bytes_equal(event->data, bytes_of(data, cases[i].size)));
        ck_assert(event->data.len == 0 || event->data.data[event->data.len] == '\0');
    }
    ck_assert_uint_eq(buffer_size(&in), 0);
}

START_TEST(a_damaged_large_reply_fares_as_it_does_when_it_is_copied) {
    static const uint8_t data[MIB], damages[] = {0x00, 0x42, 0x7f, 0xff};

    for (size_t i = 0; i < 32 * sizeof(damages); i++) {
        AUTO_ARENA Arena own = {0};
        AUTO_BUFFER Buffer holder = {0}, copy = {0};
        ProtobufCMessage *expected;
        Pb__Reply *reply;

        buffer_free(&in);
        put_event(1, bytes_of(data, sizeof(data)));
        in.bytes[FRAME_HEADER + i / sizeof(damages)] = damages[i % sizeof(damages)];
        buffer_append(&copy, in.bytes, in.end);
        int r = frame_take(&copy, &pb__reply__descriptor, &own, &expected);
        ck_assert_int_eq(reply_take(&in, &own, &holder, &reply), r);
        if (r > 0)
            ck_assert(bytes_equal(message_pack(&reply->base, &own), message_pack(expected, &own)));
    }
}

START_TEST(a_buffer_that_is_never_empty_stays_small) {
    for (uint32_t i = 0; i < 100000; i++) {
        buffer_append(&in, &i, sizeof(i));
        if (i < 10)
            continue;
        ck_assert_mem_eq(buffer_data(&in), &(uint32_t){i - 10}, sizeof(i));
        buffer_consume(&in, sizeof(i));
    }
    ck_assert_uint_lt(in.capacity, KIB);
}

START_TEST(only_well_formed_utf8_passes) {
    static const char *const bad[] = {"\x80",         "\xc0\xaf",        "\xe2\x82",
                                      "\xed\xa0\x80", "\xe0\x9f\xbf",    "\xf4\x90\x80\x80",
                                      "\xc3(",        "\xf8\x88\x80\x80"};
    for (size_t i = 0; i < sizeof(bad) / sizeof(*bad); i++)
        ck_assert(!utf8_valid(bad[i], strlen(bad[i])));

    char text[] = "a\xc3\xa9\xff\xf4\x8f\xbf\xbf\xe2\x82";
    utf8_mend(text);
    ck_assert_str_eq(text, "a\xc3\xa9?\xf4\x8f\xbf\xbf??");
}

int main(void) {
    return RUN_TESTS("frame", a_frame_comes_whole_however_its_bytes_arrive,
                     an_oversized_frame_is_refused_by_its_header,
                     a_frame_that_would_swell_is_refused,
                     a_reply_is_the_same_whether_or_not_its_data_is_copied,
                     a_damaged_large_reply_fares_as_it_does_when_it_is_copied,
                     a_buffer_that_is_never_empty_stays_small, only_well_formed_utf8_passes);
}
