/* For programs that measure Redis, whose socket the environment names. */
#pragma once

#include <hiredis/hiredis.h>

#include "tests/bench/programs/bench.h"

static inline redisContext *redis_open(void) {
    const char *path = getenv("REDIS_SOCKET");
    REQUIRE(path);
    redisContext *redis = redisConnectUnix(path);
    REQUIRE(redis && !redis->err);
    return redis;
}

/* Sends what is queued, and gives the next reply, which lasts until the next call. */
static inline const redisReply *redis_expect(redisContext *redis, int type) {
    static redisReply *reply;
    freeReplyObject(reply);
    if (redisGetReply(redis, (void **)&reply) != REDIS_OK)
        errx(1, "%s", redis->errstr);
    if (reply->type == REDIS_REPLY_ERROR)
        errx(1, "%s", reply->str);
    REQUIRE(reply->type == type);
    return reply;
}
