/*
 * Usage: redis_load COUNT BATCH WIDTH. Fills a sorted set by deadline, BATCH members a pipeline and
 * WIDTH a ZADD. A member is the payload, made distinct by its number.
 */
#include "tests/bench/programs/with_redis.h"

typedef char Word[PAYLOAD_SIZE + 1];

int main(int argc, char **argv) {
    REQUIRE(argc == 4);
    size_t count = parse_count(argv[1]), batch = parse_count(argv[2]), width = parse_count(argv[3]);
    size_t length = 2 + 2 * width;
    Word *text = allocate(length, sizeof *text);
    const char **words = allocate(length, sizeof *words);
    words[0] = "ZADD";
    words[1] = "timers";
    for (size_t i = 2; i < length; i++)
        words[i] = text[i];

    redisContext *redis = redis_open();
    uint64_t began = clock_now();
    for (unsigned member = 0; member < count;) {
        for (size_t sent = 0; sent < batch; sent += width) {
            for (size_t i = 2; i < length; i += 2) {
                snprintf(text[i], sizeof(Word), "%u", (unsigned)long_delay_ms());
                snprintf(text[i + 1], sizeof(Word), "%08x%.24s", member++, PAYLOAD);
            }
            redisAppendCommandArgv(redis, (int)length, words, NULL);
        }
        for (size_t added = 0; added < batch; added += width)
            REQUIRE(redis_expect(redis, REDIS_REPLY_INTEGER)->integer == (long long)width);
    }
    load_report(began);
    redisFree(redis);
    free(words);
    free(text);
    return 0;
}
