#include "proto/log.h"

#include <dirent.h>
#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include "common/macros.h"

#define NO_SEGMENT UINT32_MAX

enum {
    STREAM_BITS = 8,  /* the low ones of a header; the rest is the size */
    TAIL_SEGMENTS = 4 /* they share one half of the limit, and segment 0 has the other */
};

typedef uint32_t Header;

void log_folder(const char *state_folder, uint64_t job, char ret[static PATH_MAX]) {
    snprintf(ret, PATH_MAX, "%s/" LOG_FOLDER "/%" PRIu64, state_folder, job);
}

static char *segment_path(LogName name, uint32_t segment, char path[static PATH_MAX]) {
    log_folder(name.state_folder, name.job, path);
    size_t length = strlen(path);
    snprintf(path + length, PATH_MAX - length, "/%" PRIu32 ".%" PRIu32, name.attempt, segment);
    return path;
}

static void remove_attempts(LogName name, uint32_t first, uint32_t last) {
    char path[PATH_MAX];

    log_folder(name.state_folder, name.job, path);
    DIR *folder = opendir(path);
    if (!folder)
        return;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        unsigned long attempt = MIN(strtoul(entry->d_name, NULL, 10), UINT32_MAX);
        if (entry->d_name[0] != '.' && attempt >= first && attempt <= last)
            unlinkat(dirfd(folder), entry->d_name, 0);
    }
    closedir(folder);
}

void log_remove_from(LogName name) {
    remove_attempts(name, name.attempt, UINT32_MAX);
}

void log_remove_before(LogName name) {
    if (name.attempt > 1)
        remove_attempts(name, 1, name.attempt - 1);
}

void log_remove(const char *state_folder, uint64_t job) {
    char path[PATH_MAX];

    log_remove_from((LogName){state_folder, job, 0});
    log_folder(state_folder, job, path);
    rmdir(path);
}

int log_highest_job(const char *state_folder, uint64_t *highest) {
    char path[PATH_MAX];

    snprintf(path, sizeof(path), "%s/" LOG_FOLDER, state_folder);
    DIR *folder = opendir(path);
    if (!folder)
        return errno == ENOENT || errno == ENOTDIR ? 0 : -errno;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        char *end;
        uint64_t job = strtoull(entry->d_name, &end, 10);
        if (!*end && job < LOG_IMPLAUSIBLE_JOB)
            *highest = MAX(*highest, job);
    }
    closedir(folder);
    return 0;
}

uint64_t log_size_on_disk(const char *state_folder, uint64_t job) {
    char path[PATH_MAX];
    struct stat status;
    uint64_t size = 0;

    log_folder(state_folder, job, path);
    DIR *folder = opendir(path);
    if (!folder)
        return 0;
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (entry->d_name[0] != '.' && fstatat(dirfd(folder), entry->d_name, &status, 0) == 0)
            size += (uint64_t)status.st_size;
    closedir(folder);
    return size;
}

/* ---- Reading ---- */

/* It leaves `bytes` untouched, which then take memory only as they are used. */
void log_reader_init(LogReader *reader, LogName name) {
    reader->name = name;
    reader->segment = 0;
    reader->fd = -1;
    reader->offset = 0;
    reader->start = reader->end = 0;
}

void log_reader_close(LogReader *reader) {
    fd_close(&reader->fd);
}

/* The first that exists from `least` on, or NO_SEGMENT. */
static int find_segment(LogName name, uint32_t least, uint32_t *ret) {
    char path[PATH_MAX];

    *ret = NO_SEGMENT;
    log_folder(name.state_folder, name.job, path);
    DIR *folder = opendir(path);
    if (!folder)
        return errno == ENOENT ? 0 : -errno;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        char *dot;
        if (strtoul(entry->d_name, &dot, 10) != name.attempt || *dot != '.')
            continue;
        unsigned long segment = strtoul(dot + 1, NULL, 10);
        if (segment >= least && segment < *ret)
            *ret = (uint32_t)segment;
    }
    closedir(folder);
    return 0;
}

static int take_chunk(LogReader *reader, LogChunk *ret) {
    const uint8_t *next = reader->bytes + reader->start;
    size_t held = reader->end - reader->start;
    Header header;

    if (held < sizeof(header))
        return 0;
    memcpy(&header, next, sizeof(header));
    header = le32toh(header);
    *ret = (LogChunk){(uint8_t)header, next + sizeof(header), header >> STREAM_BITS};
    if (ret->stream > LOG_STDERR || ret->size > LOG_CHUNK_MOST)
        return -EBADMSG;
    size_t whole = sizeof(header) + ret->size;
    if (held < whole)
        return 0;
    reader->start += whole;
    reader->offset += (off_t)whole;
    return 1;
}

/* A torn chunk is read anew each time, because the writer may complete it or take it back. */
static int read_chunk(LogReader *reader, LogChunk *ret) {
    int r = take_chunk(reader, ret);
    if (r != 0 || reader->fd < 0)
        return r;

    ssize_t size = pread(reader->fd, reader->bytes, sizeof(reader->bytes), reader->offset);
    if (size < 0)
        return -errno;
    reader->start = 0;
    reader->end = (size_t)size;
    return take_chunk(reader, ret);
}

int log_read(LogReader *reader, LogChunk *ret) {
    char path[PATH_MAX];

    for (;;) {
        uint32_t expected = reader->fd >= 0 ? reader->segment + 1 : reader->segment;
        uint32_t found = NO_SEGMENT;
        int r = read_chunk(reader, ret);
        if (r == 0)
            r = find_segment(reader->name, expected, &found);
        if (r != 0 || found == NO_SEGMENT)
            return r;

        /* Only now that it has a successor is this segment known to be complete. */
        r = read_chunk(reader, ret);
        if (r != 0)
            return r;

        int fd = open(segment_path(reader->name, found, path), O_RDONLY | O_CLOEXEC);
        if (fd < 0 && errno != ENOENT)
            return -errno;
        log_reader_close(reader);
        log_reader_init(reader, reader->name);
        reader->fd = fd;
        reader->segment = fd < 0 ? found + 1 : found;
        if (fd < 0 || found != expected) {
            *ret = (LogChunk){.stream = LOG_GAP};
            return 1;
        }
    }
}

/* ---- Writing ---- */

void log_writer_init(LogWriter *writer, LogName name, uint64_t limit) {
    *writer = (LogWriter){.name = name, .limit = limit, .fd = -1};
}

void log_writer_close(LogWriter *writer) {
    fd_close(&writer->fd);
}

static void make_folder(LogName name) {
    char path[PATH_MAX];

    log_folder(name.state_folder, name.job, path);
    char *slash = strrchr(path, '/');
    if (mkdir(path, S_IRWXU) == 0 || errno != ENOENT || !slash)
        return;
    *slash = '\0';
    mkdir(path, S_IRWXU);
    *slash = '/';
    mkdir(path, S_IRWXU);
}

void log_writer_outlast(LogWriter *writer) {
    make_folder(writer->name);
    writer->outlasts = true;
}

static void drop_segment(LogWriter *writer, uint32_t segment) {
    char path[PATH_MAX];
    struct stat status;

    if (stat(segment_path(writer->name, segment, path), &status) == 0 && unlink(path) == 0)
        writer->size -= MIN(writer->size, (uint64_t)status.st_size);
    writer->cut = true;
}

static bool begin_segment(LogWriter *writer) {
    uint32_t segment = writer->fd >= 0 ? writer->segment + 1 : writer->segment;
    char path[PATH_MAX];

    if (segment == 0 && !writer->outlasts)
        make_folder(writer->name);
    else if (segment > TAIL_SEGMENTS)
        drop_segment(writer, segment - TAIL_SEGMENTS);
    int fd = open(segment_path(writer->name, segment, path),
                  O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (fd < 0)
        return false;

    log_writer_close(writer);
    writer->fd = fd;
    writer->segment = segment;
    writer->offset = 0;
    writer->room = writer->limit / 2 / (segment == 0 ? 1 : TAIL_SEGMENTS);
    return true;
}

static bool append(LogWriter *writer, LogChunk chunk) {
    Header headers[] = {LOG_GAP, htole32((Header)chunk.size << STREAM_BITS | chunk.stream)};
    size_t count = writer->owes_gap ? 2 : 1;
    struct iovec parts[] = {{headers + ARRAY_SIZE(headers) - count, count * sizeof(Header)},
                            {(void *)chunk.bytes, chunk.size}};
    size_t size = parts[0].iov_len + chunk.size;

    ssize_t written = pwritev(writer->fd, parts, ARRAY_SIZE(parts), writer->offset);
    if (written != (ssize_t)size) {
        /* What followed a torn chunk would be misread, so that segment is then at its end. */
        if (written > 0 && ftruncate(writer->fd, writer->offset) < 0)
            writer->room = 0;
        return false;
    }
    writer->offset += written;
    writer->size += size;
    writer->room -= chunk.size;
    return true;
}

void log_write(LogWriter *writer, LogChunk chunk) {
    for (size_t done = 0; done < chunk.size;) {
        bool open = writer->room > 0 || begin_segment(writer);
        LogChunk part = {chunk.stream, (const char *)chunk.bytes + done,
                         (size_t)MIN((uint64_t)(chunk.size - done), writer->room)};
        writer->owes_gap = !open || !append(writer, part);
        if (writer->owes_gap) {
            writer->cut = true;
            return;
        }
        done += part.size;
    }
}
