/* In place of getaddrinfo(3), which may open a socket even for a numeric address. */
#include <arpa/inet.h>
#include <netdb.h>

int __wrap_getaddrinfo(const char *host, const char *port, const struct addrinfo *hints,
                       struct addrinfo **ret);
void __wrap_freeaddrinfo(struct addrinfo *found);

int __wrap_getaddrinfo(const char *host, const char *port, const struct addrinfo *hints,
                       struct addrinfo **ret) {
    static struct sockaddr_in6 v6 = {.sin6_family = AF_INET6};
    static struct addrinfo found = {.ai_addr = (struct sockaddr *)&v6, .ai_addrlen = sizeof(v6)};

    *ret = &found;
    return inet_pton(AF_INET6, host, &v6.sin6_addr) == 1 ? 0 : EAI_NONAME;
}

void __wrap_freeaddrinfo(struct addrinfo *found) {
}
