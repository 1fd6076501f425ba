/* Usage: redis_publish LISTENERS BATCH. The command is formatted once, outside the time. */
#include "tests/bench/programs/with_redis.h"

static void expect_messages(redisContext *subscriber, size_t batch) {
    for (size_t i = 0; i < batch; i++) {
        const redisReply *reply = redis_expect(subscriber, REDIS_REPLY_ARRAY);
        REQUIRE(reply->elements == 3 && is_payload(reply->element[2]->str, reply->element[2]->len));
    }
}

int main(int argc, char **argv) {
    REQUIRE(argc == 3);
    size_t count = parse_count(argv[1]), batch = parse_count(argv[2]);
    redisContext *publisher = redis_open(), **subscribers = allocate(count, sizeof *subscribers);
    for (size_t i = 0; i < count; i++) {
        subscribers[i] = redis_open();
        redisAppendCommand(subscribers[i], "SUBSCRIBE news");
        redis_expect(subscribers[i], REDIS_REPLY_ARRAY);
    }
    char *publish;
    int size = redisFormatCommand(&publish, "PUBLISH news %s", PAYLOAD);

    Rate rate = rate_begin();
    do {
        for (size_t i = 0; i < batch; i++)
            redisAppendFormattedCommand(publisher, publish, (size_t)size);
        for (size_t i = 0; i < batch; i++)
            REQUIRE(redis_expect(publisher, REDIS_REPLY_INTEGER)->integer == (long long)count);
        for (size_t i = 0; i < count; i++)
            expect_messages(subscribers[i], batch);
    } while (rate_add(&rate, batch * count));
    rate_report(&rate);

    for (size_t i = 0; i < count; i++)
        redisFree(subscribers[i]);
    redisFree(publisher);
    redisFreeCommand(publish);
    free(subscribers);
    return 0;
}
