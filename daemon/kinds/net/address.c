#include "kinds/net/address.h"

#include <ctype.h>
#include <net/if.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <stdio.h>

#include "common/macros.h"

#define DIGITS "0123456789"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-_" DIGITS

static bool consists_of(const char *text, const char *characters) {
    return text[strspn(text, characters)] == '\0';
}

static const char *parse_port(const char *text, Address *ret) {
    if (!*text || !consists_of(text, DIGITS))
        return "the address needs a port number after the colon; a socket's path needs a slash";
    unsigned long port = strtoul(text, NULL, 10);
    ret->port = (uint16_t)port;
    if (port > UINT16_MAX)
        return "the port is beyond 65535";
    return NULL;
}

static const char *parse_host(char *host, Address *ret) {
    size_t length = strlen(host);
    bool bracketed = length >= 2 && host[0] == '[' && host[length - 1] == ']';
    Endpoints found;

    if (bracketed) {
        host[length - 1] = '\0';
        host++;
    }
    if (snprintf(ret->host, sizeof(ret->host), "%s", host) > (int)LIMIT_HOST)
        return "the host is longer than 255 bytes";
    if (bracketed) {
        if (!strchr(host, ':') || address_resolve(ret, AI_NUMERICHOST, &found) != 0)
            return "what stands in brackets is not an IPv6 address";
        return NULL;
    }
    if (strchr(host, ':'))
        return "an IPv6 address needs brackets and a port, as in [::1]:80";
    if (!consists_of(host, NAME_CHARACTERS))
        return "a host may have only letters, digits, dots, hyphens and underscores";
    return NULL;
}

static char *trim(char *text) {
    for (char *end = strchr(text, '\0'); end > text && isspace((unsigned char)end[-1]);)
        *--end = '\0';
    return text + strspn(text, " \t\r\n");
}

const char *address_parse(const Caller *caller, ProtobufCBinaryData text, Address *ret) {
    char copy[PATH_MAX];

    *ret = (Address){0};
    if (text.len > LIMIT_PATH)
        return "the address is longer than 4095 bytes";
    if (text.len > 0 && memchr(text.data, '\0', text.len))
        return "the address contains a NUL byte";
    snprintf(copy, sizeof(copy), "%.*s", BYTES_ARGS(text));

    char *word = trim(copy), *colon = strrchr(word, ':');
    if (!*word)
        return "the address is missing or empty";
    if (strstr(word, "://"))
        return "the address is a URL; give host:port or a socket's path";
    if (consists_of(word, DIGITS))
        return parse_port(word, ret);
    if (!colon || strchr(word, '/')) {
        ret->is_path = true;
        return caller_check_path(caller, text);
    }
    *colon = '\0';
    const char *cause = parse_port(colon + 1, ret);
    if (cause)
        return cause;
    return parse_host(word, ret);
}

static void add_endpoint(Endpoints *endpoints, const void *bytes, size_t size, uint16_t port) {
    Endpoint endpoint = {.v6 = {0}};

    memcpy(&endpoint, bytes, MIN(size, sizeof(endpoint)));
    endpoint.v4.sin_port = htons(port); /* both families have it in the same place */
    for (size_t i = 0; i < endpoints->count; i++)
        if (memcmp(&endpoints->each[i].v6, &endpoint.v6, sizeof(endpoint.v6)) == 0)
            return;
    if (endpoints->count < ARRAY_SIZE(endpoints->each))
        endpoints->each[endpoints->count++] = endpoint;
}

int address_resolve(const Address *address, int flags, Endpoints *ret) {
    struct addrinfo hints = {.ai_flags = flags, .ai_socktype = SOCK_STREAM}, *found;

    ret->count = 0;
    if (!*address->host) {
        struct sockaddr_in v4 = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
        struct sockaddr_in6 v6 = {.sin6_family = AF_INET6, .sin6_addr = IN6ADDR_LOOPBACK_INIT};
        add_endpoint(ret, &v4, sizeof(v4), address->port);
        add_endpoint(ret, &v6, sizeof(v6), address->port);
        return 0;
    }

    int r = getaddrinfo(address->host, NULL, &hints, &found);
    if (r != 0)
        return r;
    for (const struct addrinfo *info = found; info; info = info->ai_next)
        add_endpoint(ret, info->ai_addr, info->ai_addrlen, address->port);
    freeaddrinfo(found);
    return 0;
}

int endpoint_socket(const Endpoint *endpoint) {
    int fd = socket(endpoint->any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0)
        return -errno;
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)); /* accepted ones inherit it */
    return fd;
}

Endpoint endpoint_local(int fd) {
    Endpoint endpoint = {.v6 = {0}};
    getsockname(fd, &endpoint.any, &(socklen_t){sizeof(endpoint)});
    return endpoint;
}

Endpoint endpoint_remote(int fd) {
    Endpoint endpoint = {.v6 = {0}};
    getpeername(fd, &endpoint.any, &(socklen_t){sizeof(endpoint)});
    return endpoint;
}

const char *endpoint_text(const Endpoint *endpoint, char ret[static ENDPOINT_TEXT]) {
    char host[INET6_ADDRSTRLEN + IF_NAMESIZE];
    bool v6 = endpoint->any.sa_family == AF_INET6;

    *ret = '\0';
    if ((v6 || endpoint->any.sa_family == AF_INET) &&
        getnameinfo(&endpoint->any, sizeof(*endpoint), host, sizeof(host), NULL, 0,
                    NI_NUMERICHOST) == 0)
        snprintf(ret, ENDPOINT_TEXT, v6 ? "[%s]:%u" : "%s:%u", host, ntohs(endpoint->v4.sin_port));
    return ret;
}
