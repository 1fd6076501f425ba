#include "service/journal.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>
#define SD_JOURNAL_SUPPRESS_LOCATION
#include <systemd/sd-journal.h>

#include "common/buffer.h"
#include "common/utf8.h"
#include "loop/pool.h"
#include "proto/limits.h"

#define FILE_NAME "phased.log"
#define GATHERING_TIME (20 * NS_PER_MS) /* so that short commands share a wake-up */
#define MESSAGE "MESSAGE="

enum {
    MOST_FIELDS = 16,
    CLOSING_PATIENCE_MS = 250,
};

/* The buffers hold fields, each with its NUL. The message is the last field of an entry. */
static struct {
    Loop *loop;
    Pool pool;
    Strand strand;
    Work work;
    Timer flush;
    Buffer gathered, writing;
    size_t entry_start; /* in `gathered` */
    uint64_t dropped;
    bool spoiled; /* the entry in hand */
    bool busy, native;
    char path[PATH_MAX]; /* empty unless it goes to a file */
} journal;

/* ---- On the thread ---- */

static bool is_message(const char *field) {
    return strncmp(field, MESSAGE, strlen(MESSAGE)) == 0;
}

static void send_entries(const char *field, const char *end) {
    struct iovec fields[MOST_FIELDS] = {
        {"SYSLOG_IDENTIFIER=phased", strlen("SYSLOG_IDENTIFIER=phased")}};
    int count = 1;

    for (; field < end; field += strlen(field) + 1) {
        count = MIN(count, MOST_FIELDS - 1);
        fields[count++] = (struct iovec){(void *)field, strlen(field)};
        if (is_message(field)) {
            sd_journal_sendv(fields, count);
            count = 1;
        }
    }
}

/* A full file becomes the one older file. */
static int open_file(void) {
    char older[PATH_MAX + sizeof(".1")];
    struct stat status;

    snprintf(older, sizeof(older), "%s.1", journal.path);
    if (stat(journal.path, &status) == 0 && (size_t)status.st_size >= LIMIT_DAEMON_LOG)
        rename(journal.path, older);
    return open(journal.path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, S_IRUSR | S_IWUSR);
}

static void print_entries(const char *field, const char *end) {
    char prefix[32] = "phased:";
    time_t now = time(NULL);
    struct tm utc;

    AUTO_CLOSE int file = *journal.path ? open_file() : -1;
    if (*journal.path)
        strftime(prefix, sizeof(prefix), "%FT%TZ", gmtime_r(&now, &utc));
    for (; field < end; field += strlen(field) + 1) {
        char line[LIMIT_LOG_FIELD + sizeof(prefix)];
        int size = is_message(field)
                       ? snprintf(line, sizeof(line), "%s %s\n", prefix, field + strlen(MESSAGE))
                       : 0;
        if (size > 0 && write(*journal.path ? file : STDERR_FILENO, line, (size_t)size) < 0)
            return;
    }
}

static size_t write_entries(Work *work) {
    const char *first = buffer_data(&journal.writing);
    (journal.native ? send_entries : print_entries)(first, first + buffer_size(&journal.writing));
    return 0;
}

/* ---- In the loop ---- */

static void flush(Task *task) {
    if (journal.busy || buffer_size(&journal.gathered) == 0)
        return;
    journal.writing = journal.gathered;
    journal.gathered = (Buffer){0};
    journal.entry_start = 0;
    journal.busy = true;
    pool_submit(&journal.pool, &journal.strand, &journal.work);
}

static void on_written(Task *task) {
    uint64_t dropped = journal.dropped;

    buffer_free(&journal.writing);
    journal.busy = false;
    if (!task_queued(&journal.flush.task) || dropped > 0)
        flush(NULL);
    journal.dropped = 0;
    if (dropped > 0)
        journal_say(LOG_WARNING, "%ju entries were dropped: the log was not read in time",
                    (uintmax_t)dropped);
}

static void add_field(const char *field) {
    journal.spoiled |= buffer_size(&journal.gathered) > LIMIT_DAEMON_LOG ||
                       buffer_append(&journal.gathered, field, strlen(field) + 1) < 0;
}

void journal_field(const char *format, ...) {
    char field[LIMIT_LOG_FIELD];
    va_list arguments;

    if (!journal.native)
        return;
    va_start(arguments, format);
    vsnprintf(field, sizeof(field), format, arguments);
    va_end(arguments);
    add_field(field);
}

void journal_say(int priority, const char *format, ...) {
    char field[LIMIT_LOG_FIELD] = MESSAGE;
    va_list arguments;

    if (!journal.loop)
        return;
    va_start(arguments, format);
    vsnprintf(field + strlen(MESSAGE), sizeof(field) - strlen(MESSAGE), format, arguments);
    va_end(arguments);
    utf8_defuse(field);
    journal_field("PRIORITY=%d", priority);
    add_field(field);

    if (journal.spoiled)
        journal.gathered.end = journal.entry_start;
    journal.dropped += journal.spoiled;
    journal.spoiled = false;
    journal.entry_start = journal.gathered.end;
    if (priority <= LOG_NOTICE)
        flush(NULL);
    else if (!task_queued(&journal.flush.task))
        loop_start_timer(journal.loop, &journal.flush, clock_now() + GATHERING_TIME);
}

static bool stderr_is_journal(void) {
    const char *stream = getenv("JOURNAL_STREAM");
    char ours[48];
    struct stat status;

    if (!stream || fstat(STDERR_FILENO, &status) < 0)
        return false;
    snprintf(ours, sizeof(ours), "%ju:%ju", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);
    return strcmp(stream, ours) == 0;
}

int journal_open(Loop *loop, const char *state_folder) {
    journal.loop = loop;
    journal.native = !state_folder && stderr_is_journal();
    if (state_folder)
        snprintf(journal.path, sizeof(journal.path), "%s/" FILE_NAME, state_folder);
    journal.work = (Work){.run = write_entries, .done.run = on_written};
    task_init(&journal.flush.task, flush);
    strand_init(&journal.strand, 0);
    return pool_init(&journal.pool, loop);
}

void journal_close(void) {
    timer_stop(&journal.flush);
    flush(NULL);
    if (pool_finish(&journal.pool, CLOSING_PATIENCE_MS))
        pool_destroy(&journal.pool);
    journal.loop = NULL;
}

bool journal_is_native(void) {
    return journal.native;
}
