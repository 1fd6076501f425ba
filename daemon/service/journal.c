#include "service/journal.h"

#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>
#define SD_JOURNAL_SUPPRESS_LOCATION
#include <systemd/sd-journal.h>

#include "common/buffer.h"
#include "common/utf8.h"
#include "proto/limits.h"

#define FILE_NAME "phased.log"
#define GATHERING_TIME (20 * NS_PER_MS) /* so that short commands share a wake-up */
#define CLOSING_TIME (250 * NS_PER_MS)
#define THREAD_STACK (256 * KIB)
#define MESSAGE "MESSAGE="

enum {
    MOST_FIELDS = 16
};

static struct {
    bool is_open, native;
    char path[PATH_MAX]; /* empty unless it goes to a file */
    pthread_t thread;

    pthread_mutex_t lock; /* for what follows */
    pthread_cond_t changed;
    Buffer gathered; /* fields, each with its NUL; the message is the last of an entry */
    uint64_t dropped;
    bool is_urgent, is_closing;
} journal = {.lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};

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

static void write_entries(const Buffer *entries) {
    const char *first = buffer_data(entries);

    if (journal.native)
        send_entries(first, first + buffer_size(entries));
    else
        print_entries(first, first + buffer_size(entries));
}

/* Empty once it is closing and nothing is left. */
static Buffer take_entries(uint64_t *ret_dropped) {
    pthread_mutex_lock(&journal.lock);
    while (buffer_size(&journal.gathered) == 0 && !journal.is_closing)
        pthread_cond_wait(&journal.changed, &journal.lock);
    struct timespec until = clock_timespec(clock_read(CLOCK_MONOTONIC) + GATHERING_TIME);
    if (!journal.is_urgent && !journal.is_closing)
        pthread_cond_clockwait(&journal.changed, &journal.lock, CLOCK_MONOTONIC, &until);

    Buffer entries = journal.gathered;
    *ret_dropped = journal.dropped;
    journal.gathered = (Buffer){0};
    journal.dropped = 0;
    journal.is_urgent = false;
    pthread_mutex_unlock(&journal.lock);
    return entries;
}

static void *serve(void *unused) {
    for (;;) {
        uint64_t dropped;
        AUTO_BUFFER Buffer entries = take_entries(&dropped);
        if (buffer_size(&entries) == 0)
            return NULL;
        if (dropped > 0)
            journal_say(LOG_WARNING, "%ju entries were dropped: the log was not read in time",
                        (uintmax_t)dropped);
        write_entries(&entries);
    }
}

/* ---- On any other ---- */

void journal_field(Buffer *fields, const char *format, ...) {
    char field[LIMIT_LOG_FIELD];
    va_list arguments;

    if (!journal.native)
        return;
    va_start(arguments, format);
    vsnprintf(field, sizeof(field), format, arguments);
    va_end(arguments);
    buffer_append(fields, field, strlen(field) + 1);
}

static void gather(const Buffer *fields, const char *message, bool is_urgent) {
    Buffer *gathered = &journal.gathered;
    size_t size = strlen(message) + 1;

    pthread_mutex_lock(&journal.lock);
    if (buffer_size(gathered) == 0 || is_urgent)
        pthread_cond_signal(&journal.changed);
    journal.is_urgent |= is_urgent;
    if (buffer_size(gathered) > LIMIT_DAEMON_LOG ||
        !buffer_reserve(gathered, buffer_size(fields) + size)) {
        journal.dropped++;
    } else {
        buffer_append(gathered, buffer_data(fields), buffer_size(fields));
        buffer_append(gathered, message, size);
    }
    pthread_mutex_unlock(&journal.lock);
}

void journal_send(Buffer *fields, int priority, const char *format, ...) {
    char message[LIMIT_LOG_FIELD] = MESSAGE;
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(message + strlen(MESSAGE), sizeof(message) - strlen(MESSAGE), format, arguments);
    va_end(arguments);
    utf8_defuse(message);
    journal_field(fields, "PRIORITY=%d", priority);
    if (journal.is_open)
        gather(fields, message, priority <= LOG_NOTICE);
    buffer_free(fields);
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

int journal_open(const char *state_folder) {
    pthread_attr_t attributes;

    journal.is_open = true;
    journal.native = !state_folder && stderr_is_journal();
    if (state_folder)
        snprintf(journal.path, sizeof(journal.path), "%s/" FILE_NAME, state_folder);
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, THREAD_STACK);
    int r = pthread_create(&journal.thread, &attributes, serve, NULL);
    pthread_attr_destroy(&attributes);
    return -r;
}

void journal_close(void) {
    struct timespec until = clock_timespec(clock_read(CLOCK_REALTIME) + CLOSING_TIME);

    pthread_mutex_lock(&journal.lock);
    journal.is_closing = true;
    pthread_cond_signal(&journal.changed);
    pthread_mutex_unlock(&journal.lock);
    pthread_timedjoin_np(journal.thread, NULL, &until);
}

bool journal_is_native(void) {
    return journal.native;
}
