#include "cli/log.h"

#include <inttypes.h>
#include <libgen.h>
#include <sys/inotify.h>

#include "cli/die.h"
#include "cli/text.h"

void log_connect(Log *log) {
    session_open(&log->connection);
    const Pb__DaemonStatus *status = session_status(&log->connection);
    snprintf(log->state_folder, PATH_MAX, "%.*s", BYTES_ARGS(status->state_directory));
}

/* ---- Printing ---- */

static void tell_gap(Log *log) {
    complain("the log of job %s was cut here: it reached its cap, or the disk was full",
             log->job.text);
    log->gap_told = true;
    log->status = EXIT_FAILURE;
}

/* Each stream is flushed before the other is written, since they may be the same file. */
static void print_available(Log *log) {
    LogChunk chunk;
    int r;

    while ((r = log_read(&log->reader, &chunk)) > 0) {
        if (chunk.stream == LOG_GAP) {
            tell_gap(log);
        } else if (chunk.stream == LOG_STDOUT) {
            if (fwrite(chunk.bytes, 1, chunk.size, stdout) < chunk.size)
                must_flush();
        } else {
            must_flush();
            if (fwrite(chunk.bytes, 1, chunk.size, stderr) < chunk.size || fflush(stderr) != 0)
                die("cannot write to standard error: %s", strerror(errno));
        }
    }
    if (r < 0)
        die("cannot read the log of job %s in %s: %s", log->job.text, log->state_folder,
            r == -EBADMSG ? "it is damaged" : strerror(-r));
}

/* What only the record tells about its last attempt. */
static void tell_missing(Log *log, const Pb__Record *record) {
    if (record->log_cut && !log->gap_told)
        tell_gap(log);
    if (record->log_expired) {
        complain("the log of job %s has expired, for want of room; see PHASE_KEEP_MIB",
                 log->job.text);
        log->status = EXIT_FAILURE;
    }
    if (log->elsewhere_told)
        return;
    if (record->output.len > 0)
        complain("job %s has no log: its output goes to %.*s", log->job.text,
                 BYTES_ARGS(record->output));
    else if (record->passed_through)
        complain("job %s has no log: its output went to the caller of 'phasectl run'",
                 log->job.text);
    log->elsewhere_told = record->output.len > 0 || record->passed_through;
}

/* The record counts the bytes of the attempts that have ended. */
static void tell_removed(Log *log, const Pb__Record *record) {
    if (log->gap_told || record->log_expired || record->log_size == 0)
        return;
    uint64_t size = log_size_on_disk(log->state_folder, record->id);
    if (size >= record->log_size)
        return;
    complain("%s of job %s is missing from %s/" LOG_FOLDER, size ? "part of the log" : "the log",
             log->job.text, log->state_folder);
    log->gap_told = true;
    log->status = EXIT_FAILURE;
}

static void print_attempt(Log *log, const Pb__Record *record) {
    print_available(log);
    if (log->reader.name.attempt == record->attempt)
        tell_missing(log, record);
}

/* The record was made first, so what it counts as over is complete on disk. */
static void catch_up(Log *log, const Pb__Record *record) {
    print_attempt(log, record);
    while (log->reader.name.attempt < record->attempt) {
        LogName next = log->reader.name;
        next.attempt++;
        log_reader_close(&log->reader);
        log_reader_init(&log->reader, next);
        log->gap_told = false;
        if (isatty(STDERR_FILENO))
            complain("attempt %" PRIu32, next.attempt);
        print_attempt(log, record);
    }
}

/* ---- Following ---- */

/* The job's folder comes with its first byte. Until then, those above it are watched. */
static bool watch_folder(const Log *log, int inotify) {
    char folder[PATH_MAX], parent[PATH_MAX];

    log_folder(log->state_folder, log->reader.name.job, folder);
    int top = inotify_add_watch(inotify, log->state_folder, IN_CREATE);
    int above = inotify_add_watch(inotify, dirname(memcpy(parent, folder, PATH_MAX)), IN_CREATE);
    int own = inotify_add_watch(inotify, folder, IN_CREATE | IN_MODIFY);
    if (own < 0 && (errno != ENOENT || top < 0))
        die("cannot watch %s: %s", folder, strerror(errno));
    if (own >= 0) {
        inotify_rm_watch(inotify, top);
        inotify_rm_watch(inotify, above);
    }
    return own >= 0;
}

/* Whether there may be a new file, and so a new attempt. */
static bool take_changes(int inotify) {
    _Alignas(struct inotify_event) char bytes[4096];
    ssize_t size = read(inotify, bytes, sizeof(bytes));

    for (ssize_t at = 0; at < size;) {
        const struct inotify_event *event = (const void *)(bytes + at);
        if (event->mask != IN_MODIFY)
            return true;
        at += (ssize_t)(sizeof(*event) + event->len);
    }
    return false;
}

/* Nothing comes on that connection but the job's last record. */
static void subscribe(Log *log, Connection *ending) {
    Pb__Await await = await_of_job(log->job.text);
    session_submit(ending, JOB(AWAIT, await, &await));
}

static void open_ending(Log *log, Connection *ending) {
    int r = connection_open(ending, 0);
    if (r == -ECONNREFUSED) {
        ending->manager = log->connection.manager;
        session_reconnect(ending);
    } else {
        session_check(ending, r);
    }
    subscribe(log, ending);
}

/* NULL if the daemon is a new one, which has then been asked. */
static const Pb__Record *take_ending(Log *log, Connection *ending) {
    const Pb__Event *event = session_try_answer(ending);
    if (!event)
        subscribe(log, ending);
    return event ? event->records[0] : NULL;
}

static void follow(Log *log) {
    Connection ending;
    const Pb__Record *last;
    bool watched = false;

    AUTO_CLOSE int inotify = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
    if (inotify < 0)
        die("cannot watch the log: %s; see fs.inotify.max_user_instances", strerror(errno));
    open_ending(log, &ending);
    do {
        bool created = take_changes(inotify) || !watched;
        watched = watched || watch_folder(log, inotify);
        if (watched && created)
            catch_up(log, record_fetch(&log->connection, log->job.text));
        else if (watched)
            print_available(log);
    } while (!session_poll(&ending, inotify, -1) || !(last = take_ending(log, &ending)));

    catch_up(log, last);
    connection_close(&ending);
}

void log_print(Log *log, const Pb__Record *record, uint32_t attempt, bool following) {
    bool goes_on = following && !record_has_ended(record);

    log->job = reference_of(record->id);
    if (attempt > record->attempt + goes_on)
        die("job %s has no attempt %" PRIu32 "; it has had %" PRIu32, log->job.text, attempt,
            record->attempt);
    attempt = attempt ?: following ? 1 : record->attempt;
    log_reader_init(&log->reader, (LogName){log->state_folder, record->id, attempt});

    if (following)
        catch_up(log, record);
    else
        print_attempt(log, record);
    if (goes_on)
        follow(log);
    else
        tell_removed(log, record);
    log_reader_close(&log->reader);
}
