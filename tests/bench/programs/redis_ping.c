/* Usage: redis_ping. One PING at a time, which carries the payload there and back. */
#include "tests/bench/programs/with_redis.h"

int main(void) {
    redisContext *redis = redis_open();
    char *ping;
    size_t size = (size_t)redisFormatCommand(&ping, "PING " PAYLOAD);
    Rate rate = rate_begin();
    do {
        redisAppendFormattedCommand(redis, ping, size);
        const redisReply *reply = redis_expect(redis, REDIS_REPLY_STRING);
        REQUIRE(is_payload(reply->str, reply->len));
    } while (rate_add(&rate, 1));
    rate_report(&rate);
    redisFreeCommand(ping);
    redisFree(redis);
    return 0;
}
