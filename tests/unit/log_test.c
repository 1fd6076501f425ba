#include "proto/log.h"

#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "tests/unit/scratch.h"

enum {
    LIMIT = 16 /* a head of 8, and four segments of 2 */
};

static LogWriter writer;
static LogReader reader;

static void begin(size_t limit) {
    LogName name = {scratch, 7, 1};
    log_writer_init(&writer, name, limit);
    log_reader_init(&reader, name);
}

static void say(LogStream stream, const char *text) {
    log_write(&writer, (LogChunk){stream, text, strlen(text)});
}

/* What is new: stderr in brackets, and a gap as a bar. */
static const char *news(void) {
    static char text[256];
    char *end = text;
    LogChunk chunk;
    int r;

    *end = '\0';
    while ((r = log_read(&reader, &chunk)) > 0)
        end += chunk.stream == LOG_GAP
                   ? sprintf(end, "|")
                   : sprintf(end, chunk.stream == LOG_STDERR ? "[%.*s]" : "%.*s", (int)chunk.size,
                             (const char *)chunk.bytes);
    ck_assert_int_eq(r, 0);
    return text;
}

#define ASSERT_NEWS(expected) assert_news(expected, __LINE__)

static void assert_news(const char *expected, int line) {
    const char *got = news();
    ck_assert_msg(strcmp(got, expected) == 0, "line %d: \"%s\" for \"%s\"", line, got, expected);
}

START_TEST(streams_keep_their_order_as_the_log_grows) {
    begin(KIB);
    ASSERT_NEWS("");
    say(LOG_STDOUT, "a");
    say(LOG_STDERR, "b");
    ASSERT_NEWS("a[b]");
    say(LOG_STDOUT, "c");
    ASSERT_NEWS("c");
}

START_TEST(output_up_to_the_limit_is_whole) {
    begin(LIMIT);
    for (const char *letter = "abcdefghijklmnop"; *letter; letter++)
        log_write(&writer, (LogChunk){LOG_STDOUT, letter, 1});
    ASSERT_NEWS("abcdefghijklmnop");
    ck_assert(!writer.cut);
}

START_TEST(beyond_it_the_start_and_the_end_are_kept) {
    begin(LIMIT);
    say(LOG_STDOUT, "abcdefghijklmnopqrstuvwxyz");
    ASSERT_NEWS("abcdefgh|stuvwxyz");
    ck_assert(writer.cut);
    ck_assert_uint_eq(writer.size, LIMIT + 5 * sizeof(uint32_t));
}

START_TEST(a_follower_finishes_a_segment_that_is_removed_under_it) {
    begin(LIMIT);
    say(LOG_STDOUT, "abcdefghi");
    ASSERT_NEWS("abcdefghi");
    say(LOG_STDOUT, "jklmnopqr");
    ASSERT_NEWS("jklmnopqr");
    say(LOG_STDOUT, "stuvwxyz01");
    ASSERT_NEWS("|uvwxyz01");
}

START_TEST(a_torn_chunk_waits_for_its_rest) {
    begin(KIB);
    say(LOG_STDOUT, "a");
    for (size_t i = 0; i < 6; i++) {
        ASSERT_NEWS(i == 0 ? "a" : "");
        ck_assert_int_eq(pwrite(writer.fd, &"\2\2\0\0bc"[i], 1, writer.offset + (off_t)i), 1);
    }
    ASSERT_NEWS("[bc]");
}

START_TEST(damage_is_an_error) {
    LogChunk chunk;
    begin(KIB);
    say(LOG_STDOUT, "a");
    ck_assert_int_eq(pwrite(writer.fd, "text", 4, 0), 4);
    ck_assert_int_eq(log_read(&reader, &chunk), -EBADMSG);
}

START_TEST(what_finds_no_room_leaves_a_gap) {
    struct rlimit before;
    begin(KIB);
    say(LOG_STDOUT, "a");

    signal(SIGXFSZ, SIG_IGN);
    getrlimit(RLIMIT_FSIZE, &before);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){20, before.rlim_max});
    say(LOG_STDOUT, "more than there is room for");
    setrlimit(RLIMIT_FSIZE, &before);

    say(LOG_STDOUT, "b");
    say(LOG_STDOUT, "c");
    ASSERT_NEWS("a|bc");
    ck_assert(writer.cut);
}

START_TEST(attempts_are_apart_and_go_together) {
    char folder[PATH_MAX];
    begin(LIMIT);
    say(LOG_STDOUT, "first");
    log_writer_close(&writer);
    log_writer_init(&writer, (LogName){scratch, 7, 11}, LIMIT);
    say(LOG_STDOUT, "the eleventh");
    ASSERT_NEWS("first");

    log_folder(scratch, 7, folder);
    ck_assert_int_eq(access(folder, F_OK), 0);
    log_remove(scratch, 7);
    ck_assert_int_eq(access(folder, F_OK), -1);
}

START_TEST(chunks_of_any_size_come_back_byte_for_byte) {
    static uint8_t bytes[4 * MIB];
    size_t written = 0, taken = 0;
    LogChunk chunk;

    srandom(1);
    for (size_t i = 0; i < sizeof(bytes); i++)
        bytes[i] = (uint8_t)random();
    begin(sizeof(bytes));
    while (written + LOG_CHUNK_MOST <= sizeof(bytes)) {
        size_t size = random() % 2 ? LOG_CHUNK_MOST : (size_t)random() % LOG_CHUNK_MOST;
        log_write(&writer, (LogChunk){LOG_STDOUT, bytes + written, size});
        written += size;
    }
    for (; log_read(&reader, &chunk) > 0; taken += chunk.size)
        ck_assert_int_eq(memcmp(chunk.bytes, bytes + taken, chunk.size), 0);
    ck_assert_uint_eq(taken, written);
}

int main(void) {
    return run_in_scratch(CASE_OF(
        "log", streams_keep_their_order_as_the_log_grows, output_up_to_the_limit_is_whole,
        beyond_it_the_start_and_the_end_are_kept,
        a_follower_finishes_a_segment_that_is_removed_under_it, a_torn_chunk_waits_for_its_rest,
        damage_is_an_error, what_finds_no_room_leaves_a_gap, attempts_are_apart_and_go_together,
        chunks_of_any_size_come_back_byte_for_byte));
}
