/* The address of a connect or a listen. It is only parsed. */
#include <stdio.h>

#include "kinds/net/address.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    Address address, again;
    char text[sizeof(address.host) + sizeof("[]:65535")];

    if (address_parse(NULL, bytes_of(data, size), &address))
        return 0;
    if (address.is_path) {
        assert(data[0] == '/' && !memchr(data, '\0', size));
        return 0;
    }
    snprintf(text, sizeof(text), strchr(address.host, ':') ? "[%s]:%u" : "%s:%u", address.host,
             address.port);
    assert(!address_parse(NULL, bytes_of_string(text), &again));
    assert(!again.is_path && again.port == address.port && strcmp(again.host, address.host) == 0);
    return 0;
}
