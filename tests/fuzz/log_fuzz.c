/* One segment of a log, which the reader finds already open, in memory. */
#include <endian.h>
#include <sys/mman.h>

#include "proto/log.h"
#include "tests/fuzz/fuzz.h"

static void append_chunk(Buffer *out, LogChunk chunk) {
    uint32_t header = htole32((uint32_t)chunk.size << 8 | chunk.stream);

    assert(chunk.stream <= LOG_STDERR && chunk.size <= LOG_CHUNK_MOST);
    buffer_append(out, &header, sizeof(header));
    buffer_append(out, chunk.bytes, chunk.size);
}

/* It is read while it grows, and what comes out must be its start, with nothing twice. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static LogReader reader;
    Buffer seen = {0};
    LogChunk chunk;
    int r = 0;

    log_reader_init(&reader, (LogName){.state_folder = "/nonexistent", .job = 1, .attempt = 1});
    reader.fd = memfd_create("segment", MFD_CLOEXEC);
    for (size_t written = 0, part; written < size && r == 0; written += part) {
        part = MIN(size - written, 1U + data[written]);
        assert(write(reader.fd, data + written, part) == (ssize_t)part);
        while ((r = log_read(&reader, &chunk)) > 0)
            append_chunk(&seen, chunk);
    }
    assert(r == 0 || r == -EBADMSG);
    assert(buffer_size(&seen) <= size);
    assert(bytes_equal(bytes_of(buffer_data(&seen), buffer_size(&seen)),
                       bytes_of(data, buffer_size(&seen))));
    log_reader_close(&reader);
    buffer_free(&seen);
    return 0;
}
