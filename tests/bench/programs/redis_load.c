/*
 * Usage: redis_load COUNT BATCH. Fills a sorted set by deadline, with BATCH ZADDs in a pipeline. A
 * member is the payload, made distinct by its number.
 */
#include "tests/bench/programs/with_redis.h"

int main(int argc, char **argv) {
    REQUIRE(argc == 3);
    size_t count = parse_count(argv[1]), batch = parse_count(argv[2]);
    char score[32], member[PAYLOAD_SIZE + 1];
    const char *words[] = {"ZADD", "timers", score, member};

    redisContext *redis = redis_open();
    uint64_t began = clock_now();
    for (unsigned number = 0; number < count;) {
        for (size_t i = 0; i < batch; i++) {
            snprintf(score, sizeof(score), "%u", (unsigned)long_delay_ms());
            snprintf(member, sizeof(member), "%08x%.24s", number++, PAYLOAD);
            redisAppendCommandArgv(redis, ARRAY_SIZE(words), words, NULL);
        }
        for (size_t i = 0; i < batch; i++)
            REQUIRE(redis_expect(redis, REDIS_REPLY_INTEGER)->integer == 1);
    }
    load_report(began);
    redisFree(redis);
    return 0;
}
