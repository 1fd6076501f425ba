/* Usage: redis_waits COUNT DELAY_NS. A wait is a BLPOP that times out. */
#include "tests/bench/programs/with_redis.h"

static redisContext *redis;

static void wait_for(uint64_t delay) {
    redisAppendCommand(redis, "BLPOP " PAYLOAD " %f", (double)delay / NS_PER_S);
    redis_expect(redis, REDIS_REPLY_NIL);
}

int main(int argc, char **argv) {
    REQUIRE(argc == 3);
    redis = redis_open();
    waits_report(wait_for, parse_count(argv[1]), parse_count(argv[2]));
    redisFree(redis);
    return 0;
}
