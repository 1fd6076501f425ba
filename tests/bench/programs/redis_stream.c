/*
 * Usage: redis_stream BATCH CLIENTS PIPELINED. A batch is a pipeline of XADDs, an XREADGROUP and an
 * XACK. If PIPELINED is 1, the XREADGROUP travels with the XADDs and shares their sync.
 */
#include "tests/bench/programs/clients.h"
#include "tests/bench/programs/with_redis.h"

static size_t batch;
static bool pipelined;
static const char **ack;
static char *add;
static int add_size;

static void ask_to_read(redisContext *redis, const char *queue) {
    redisAppendCommand(redis, "XREADGROUP GROUP all one COUNT %d STREAMS %s >", (int)batch, queue);
}

static void do_batch(redisContext *redis, const char *queue) {
    for (size_t i = 0; i < batch; i++)
        redisAppendFormattedCommand(redis, add, (size_t)add_size);
    if (pipelined)
        ask_to_read(redis, queue);
    for (size_t i = 0; i < batch; i++)
        redis_expect(redis, REDIS_REPLY_STRING);
    if (!pipelined)
        ask_to_read(redis, queue);

    const redisReply *taken = redis_expect(redis, REDIS_REPLY_ARRAY)->element[0]->element[1];
    REQUIRE(taken->elements == batch);
    for (size_t i = 0; i < batch; i++) {
        const redisReply *value = taken->element[i]->element[1]->element[1];
        REQUIRE(is_payload(value->str, value->len));
        ack[3 + i] = taken->element[i]->element[0]->str;
    }
    redisAppendCommandArgv(redis, (int)(3 + batch), ack, NULL);
    REQUIRE(redis_expect(redis, REDIS_REPLY_INTEGER)->integer == (long long)batch);
}

static Rate client(const char *queue) {
    redisContext *redis = redis_open();

    ack = allocate(3 + batch, sizeof(*ack));
    memcpy(ack, (const char *[]){"XACK", queue, "all"}, 3 * sizeof(*ack));
    add_size = redisFormatCommand(&add, "XADD %s * d %s", queue, PAYLOAD);
    redisAppendCommand(redis, "XGROUP CREATE %s all 0 MKSTREAM", queue);
    redis_expect(redis, REDIS_REPLY_STATUS);
    for (Rate warming = rate_begin(); rate_add(&warming, batch);)
        do_batch(redis, queue);
    Rate rate = clients_begin();
    do
        do_batch(redis, queue);
    while (rate_add(&rate, batch));
    redisFree(redis);
    return rate;
}

int main(int argc, char **argv) {
    REQUIRE(argc == 4);
    batch = parse_count(argv[1]);
    pipelined = parse_count(argv[3]);
    clients_measure(parse_count(argv[2]), client);
    return 0;
}
