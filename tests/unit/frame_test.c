#include "proto/frame.h"

#include "common/utf8.h"
#include "proto/limits.h"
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
                     a_frame_that_would_swell_is_refused, a_buffer_that_is_never_empty_stays_small,
                     only_well_formed_utf8_passes);
}
