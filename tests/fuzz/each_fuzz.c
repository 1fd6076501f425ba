/* The list of --each. The linker puts these __wrap_ functions in place of reading and dying. */
#include <setjmp.h>

#include "cli/input/each.h"
#include "tests/fuzz/fuzz.h"

static ProtobufCBinaryData list;
static Each *reading;
static int reading_fd;
static jmp_buf refused;

void __wrap_input_must_read(int fd, const char *source, size_t limit, Buffer *text);
void __wrap_die(const char *format, ...);

void __wrap_input_must_read(int fd, const char *source, size_t limit, Buffer *text) {
    reading = CONTAINER_OF(text, Each, text);
    reading_fd = fd;
    assert(buffer_reserve(text, list.len) && buffer_append(text, list.data, list.len) == 0);
}

void __wrap_die(const char *format, ...) {
    each_free(reading);
    close(reading_fd);
    longjmp(refused, 1);
}

static void check_exact(void) {
    Each each = each_read("/dev/null", true);
    size_t at = 0;

    for (size_t i = 0; i < each.count; at += each.inputs[i++].iov_len + 1) {
        size_t length = strnlen((const char *)list.data + at, list.len - at);
        assert(bytes_equal(each_input(&each, i), bytes_of(list.data + at, length)));
    }
    assert(at >= list.len);
    each_free(&each);
}

static void check_lines(void) {
    Each each = each_read("/dev/null", false);

    for (size_t i = 0; i < each.count; i++) {
        ProtobufCBinaryData line = each_input(&each, i);
        assert(line.len > 0 && line.data[line.len - 1] != '\r');
        assert(!memchr(line.data, '\0', line.len) && !memchr(line.data, '\n', line.len));
    }
    each_free(&each);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    list = bytes_of(data, size);
    if (setjmp(refused) != 0)
        abort(); /* with NULs between them, any inputs will do */
    check_exact();
    if (setjmp(refused) == 0)
        check_lines();
    return 0;
}
