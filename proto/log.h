/*
 * A command's output on disk, as the keeper writes it and clients read it: logs/JOB/ATTEMPT.SEGMENT
 * in the state folder, made when the first byte comes. docs/internals/keeper.md has the format.
 */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "proto/limits.h"

#define LOG_FOLDER "logs"
#define LOG_SERVICE_ATTEMPTS 10U /* the last ones of a service, whose logs are kept */
#define LOG_CHUNK_MOST (64 * KIB)
#define LOG_UNLIMITED (UINT64_C(1) << 63)
#define LOG_IMPLAUSIBLE_JOB (UINT64_C(1) << 48) /* a number from here on is not one of our ids */

typedef enum LogStream {
    LOG_GAP = 0, /* output is missing here; such a chunk has no bytes */
    LOG_STDOUT = 1,
    LOG_STDERR = 2,
} LogStream;

typedef struct LogChunk {
    LogStream stream;
    const void *bytes;
    size_t size; /* up to LOG_CHUNK_MOST */
} LogChunk;

typedef struct LogName {
    const char *state_folder; /* not copied */
    uint64_t job;
    uint32_t attempt; /* from 1 */
} LogName;

/* Where the segments of a job's attempts are, or will be. */
void log_folder(const char *state_folder, uint64_t job, char ret[static PATH_MAX]);

/* Removes the logs of all of a job's attempts. */
void log_remove(const char *state_folder, uint64_t job);

/* Removes those of that attempt and of later ones, which a restored store will make again. */
void log_remove_from(LogName name);

/* Removes those of the attempts before that one. */
void log_remove_before(LogName name);

/* Raises `highest` to the highest id that has a log. */
int log_highest_job(const char *state_folder, uint64_t *highest);

/* How many bytes the logs of all of a job's attempts take. */
uint64_t log_size_on_disk(const char *state_folder, uint64_t job);

/* ---- Reading ---- */

typedef struct LogReader {
    LogName name;
    uint32_t segment; /* the one that is open, or expected next */
    int fd;
    off_t offset;      /* of the next chunk */
    size_t start, end; /* what `bytes` holds from there on */
    uint8_t bytes[2 * LOG_CHUNK_MOST];
} LogReader;

/* The log need not exist yet. */
void log_reader_init(LogReader *reader, LogName name);
void log_reader_close(LogReader *reader);

/*
 * 1 with a chunk, which is valid until the next call. 0 at the end of what there is so far: call
 * again when the log may have grown. Or a negative errno, -EBADMSG if the log is damaged.
 */
int log_read(LogReader *reader, LogChunk *ret);

/* ---- Writing ---- */

typedef struct LogWriter {
    LogName name;
    uint64_t limit;
    uint32_t segment;
    int fd;
    uint64_t room; /* for output in this segment */
    off_t offset;  /* its size */
    uint64_t size; /* of all segments, on disk */
    bool cut;      /* some output is missing */
    bool owes_gap;
    bool outlasts; /* its attempt, whose job may be removed at any time */
} LogWriter;

/* Beyond `limit` bytes of output, which is a multiple of 8, the start and the end are kept. */
void log_writer_init(LogWriter *writer, LogName name, uint64_t limit);
void log_writer_close(LogWriter *writer);

/* Makes the folder now and never again, so that late output cannot bring a removed log back. */
void log_writer_outlast(LogWriter *writer);

/* What cannot be written leaves a gap. */
void log_write(LogWriter *writer, LogChunk chunk);
