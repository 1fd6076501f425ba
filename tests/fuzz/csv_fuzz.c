/* The file of --csv. The linker puts these __wrap_ functions in place of reading and dying. */
#include <setjmp.h>

#include "cli/input/rows.h"
#include "proto/placeholders.h"
#include "tests/fuzz/fuzz.h"

static ProtobufCBinaryData file;
static Each *reading;
static jmp_buf refused;

void __wrap_input_must_read(int fd, const char *source, size_t limit, Buffer *text);
void __wrap_die(const char *format, ...);

void __wrap_input_must_read(int fd, const char *source, size_t limit, Buffer *text) {
    reading = CONTAINER_OF(text, Each, text);
    assert(buffer_reserve(text, file.len) && buffer_append(text, file.data, file.len) == 0);
}

void __wrap_die(const char *format, ...) {
    each_free(reading);
    longjmp(refused, 1);
}

/* Each value becomes one argument, and the arguments make up the row. */
static void check_row(ProtobufCBinaryData row, uint32_t columns) {
    AUTO_ARENA Arena arena = {0};
    size_t count, size = columns - 1;

    const ProtobufCBinaryData *argv =
        placeholders_command(NULL, 0, (Input){.text = row, .columns = columns}, &arena, &count);
    assert(count == columns);
    for (size_t i = 0; i < count; i++)
        size += argv[i].len;
    assert(size == row.len);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    file = bytes_of(data, size);
    if (memchr(data, '\0', size) || memchr(data, 0xff, size))
        return -1; /* refused line by line, as each_fuzz has it */
    if (setjmp(refused) != 0)
        return 0;

    Each rows = rows_read("/dev/null");
    for (size_t i = 0; i < rows.count; i++)
        check_row(each_input(&rows, i), (uint32_t)rows.columns);
    if (rows.count > 0)
        rows_seem_to_have_header(&rows);
    each_free(&rows);
    return 0;
}
