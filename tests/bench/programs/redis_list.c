/*
 * Usage: redis_list BATCH WIDTH. Pushes and pops BATCH values in one pipeline, WIDTH of them a
 * command. The commands are formatted once, outside the time.
 */
#include "tests/bench/programs/with_redis.h"

typedef struct Command {
    char *text;
    int size;
} Command;

static Command push_command(size_t width) {
    const char **words = allocate(2 + width, sizeof *words);
    words[0] = "LPUSH";
    words[1] = "jobs";
    for (size_t i = 0; i < width; i++)
        words[2 + i] = PAYLOAD;
    Command push;
    push.size = redisFormatCommandArgv(&push.text, (int)(2 + width), words, NULL);
    free(words);
    return push;
}

static Command pop_command(size_t width) {
    Command pop;
    pop.size = redisFormatCommand(&pop.text, width == 1 ? "RPOP jobs" : "RPOP jobs %d", (int)width);
    return pop;
}

static void expect_values(redisContext *redis, size_t width) {
    const redisReply *reply =
        redis_expect(redis, width == 1 ? REDIS_REPLY_STRING : REDIS_REPLY_ARRAY);
    REQUIRE(width == 1 || reply->elements == width);
    for (size_t i = 0; i < width; i++) {
        const redisReply *value = width == 1 ? reply : reply->element[i];
        REQUIRE(is_payload(value->str, value->len));
    }
}

int main(int argc, char **argv) {
    REQUIRE(argc == 3);
    size_t batch = parse_count(argv[1]), width = parse_count(argv[2]);
    Command push = push_command(width), pop = pop_command(width);
    redisContext *redis = redis_open();
    Rate rate = rate_begin();
    do {
        for (size_t i = 0; i < batch; i += width)
            redisAppendFormattedCommand(redis, push.text, (size_t)push.size);
        for (size_t i = 0; i < batch; i += width)
            redisAppendFormattedCommand(redis, pop.text, (size_t)pop.size);
        for (size_t i = 0; i < batch; i += width)
            REQUIRE(redis_expect(redis, REDIS_REPLY_INTEGER)->integer == (long long)(i + width));
        for (size_t i = 0; i < batch; i += width)
            expect_values(redis, width);
    } while (rate_add(&rate, batch));
    rate_report(&rate);
    redisFreeCommand(push.text);
    redisFreeCommand(pop.text);
    redisFree(redis);
    return 0;
}
