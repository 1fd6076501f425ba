/* What phasectl prints: JSON, base64, and users' text on a terminal. */
#include "cli/output/text.h"
#include "common/base64.h"
#include "proto/json.h"
#include "tests/unit/suite.h"

static char printed[1024];

static FILE *capture(void) {
    printed[0] = '\0';
    return fmemopen(printed, sizeof(printed), "w");
}

static const char *captured(FILE *out) {
    fclose(out);
    return printed;
}

static const char *encoded(const ProtobufCMessage *message) {
    FILE *out = capture();
    json_write_message(out, message);
    return captured(out);
}

static const char *shown(const char *text, size_t columns) {
    FILE *out = capture();
    text_print(out, text, strlen(text), columns);
    return captured(out);
}

START_TEST(json_escapes_text_and_spares_other_bytes) {
    Pb__Write write = PB__WRITE__INIT;
    write.path = bytes_of("\"\\\n\0\x7f\xc2\x9bé", 9);
    ck_assert_str_eq(encoded(&write.base),
                     "{\"path\":\"\\\"\\\\\\n\\u0000\\u007f\\u009bé\",\"append\":false}");

    write.path = bytes_of_string("\xff");
    write.has_offset_case = PB__WRITE__HAS_OFFSET_OFFSET;
    ck_assert_str_eq(encoded(&write.base),
                     "{\"path_base64\":\"/w==\",\"offset\":0,\"append\":false}");
}

START_TEST(json_has_signs_seconds_and_names) {
    Pb__FileStatus status = PB__FILE_STATUS__INIT;
    status.mtime = -1;
    status.uid = UINT32_MAX;
    ck_assert_ptr_nonnull(
        strstr(encoded(&status.base), "\"uid\":4294967295,\"gid\":0,\"mtime\":-1,"));

    Pb__Timer timer = PB__TIMER__INIT;
    timer.when_case = PB__TIMER__WHEN_AFTER_NS;
    timer.after_ns = 1050000000;
    ck_assert_str_eq(encoded(&timer.base), "{\"after\":1.050000000,\"tz\":\"\"}");

    ck_assert_str_eq(enum_name(&pb__phase__descriptor, PB__PHASE__PHASE_POLL).text, "poll");
    ck_assert_str_eq(enum_name(&pb__phase__descriptor, 77).text, "77");
}

START_TEST(base64_comes_back) {
    unsigned short seed[3] = {4, 5, 6};
    uint8_t bytes[100], back[sizeof(printed)];
    for (size_t size = 0; size < sizeof(bytes); bytes[size++] = (uint8_t)nrand48(seed)) {
        FILE *out = capture();
        base64_print(out, bytes, size);
        size_t length = strlen(captured(out));
        ck_assert_uint_eq(length, (size + 2) / 3 * 4);
        ck_assert_int_eq(base64_decode(printed, length, back), (ssize_t)size);
        ck_assert_mem_eq(back, bytes, size);
    }
    ck_assert_int_eq(base64_decode("-_\r\n8", 5, back), 2);
    ck_assert_mem_eq(back, "\xfb\xff", 2);
    ck_assert_int_eq(base64_decode("YWJjZ", 5, back), -EINVAL);
    ck_assert_int_eq(base64_decode("YQ==YQ==", 8, back), -EINVAL);
}

START_TEST(text_is_harmless_and_fits) {
    ck_assert_str_eq(shown("\033[2J\r\n\x7f\xc2\x9b\x9b", TEXT_WHOLE),
                     "\\x1b[2J\\r\\n\\x7f\\u009b\\x9b");
    ck_assert_str_eq(shown("héllo", 5), "héllo");
    ck_assert_str_eq(shown("héllo!", 5), "héll…");
    ck_assert_str_eq(shown("日本語", 5), "日本…");
}

int main(void) {
    return RUN_TESTS("output", json_escapes_text_and_spares_other_bytes,
                     json_has_signs_seconds_and_names, base64_comes_back,
                     text_is_harmless_and_fits);
}
