/* The `address` of a connect or a listen: a socket's path, or a host and a port. */
#pragma once

#include <netinet/in.h>

#include "job/caller.h"
#include "proto/limits.h"

enum {
    ENDPOINT_TEXT = 80 /* "[v6%interface]:port" and a NUL */
};

typedef struct Address {
    bool is_path;
    uint16_t port;
    char host[LIMIT_HOST + 1]; /* empty for loopback */
} Address;

typedef union Endpoint {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
} Endpoint;

/* What a host and a port stand for, in the order in which to try them. */
typedef struct Endpoints {
    size_t count;
    Endpoint each[LIMIT_ENDPOINTS];
} Endpoints;

/* The cause for refusing the text, or NULL. */
const char *address_parse(const Caller *caller, ProtobufCBinaryData text, Address *ret);

/* Returns as getaddrinfo(3) does. It blocks, unless `flags` has AI_NUMERICHOST. */
int address_resolve(const Address *address, int flags, Endpoints *ret);

/* A TCP socket of the endpoint's family that does not block, or a negative errno. */
int endpoint_socket(const Endpoint *endpoint);

/* All zeros if the socket has no such end. */
Endpoint endpoint_local(int fd);
Endpoint endpoint_remote(int fd);

/* As an address would give it. Empty for a Unix socket. */
const char *endpoint_text(const Endpoint *endpoint, char ret[static ENDPOINT_TEXT]);
