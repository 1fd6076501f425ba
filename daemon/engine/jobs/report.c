#include "engine/jobs/report.h"

#include <stdio.h>

#include "common/quote.h"
#include "proto/log.h"
#include "state/folder.h"

#define HOOK_BYTES (64 * KIB)
#define MAIL_BYTES MIB

enum {
    HOOK_LINES = 50,
    SUBJECT_BYTES = 120,
    ARGUMENT_BYTES = 1000,
};

static int read_log(const Pb__Record *record, Buffer *ret) {
    LogReader reader;
    LogChunk chunk;
    int r;

    log_reader_init(&reader, (LogName){state_folder_path(), record->id, record->attempt});
    while ((r = log_read(&reader, &chunk)) > 0) {
        r = buffer_append(ret, chunk.bytes, chunk.size);
        if (r < 0)
            break;
        if (buffer_size(ret) > 2 * MAIL_BYTES)
            buffer_consume(ret, buffer_size(ret) - MAIL_BYTES - 1); /* so it still counts as cut */
    }
    log_reader_close(&reader);
    return r;
}

int report_read_output(const Pb__Record *record, Buffer *ret) {
    Fault note;

    int r = buffer_append(ret, record->result.data, record->result.len);
    if (r == 0 && record->log_size > 0)
        r = read_log(record, ret);
    if (r == 0 || r == -ENOMEM)
        return r;
    fault_system(&note, -r, "%sphased: cannot read the log", buffer_size(ret) > 0 ? "\n" : "");
    return buffer_append(ret, note.message, strlen(note.message));
}

static ProtobufCBinaryData last_lines(ProtobufCBinaryData text, size_t most_lines,
                                      size_t most_bytes) {
    size_t start = text.len, lines = 0;

    for (; start > 0 && text.len - start < most_bytes; start--)
        if (text.data[start - 1] == '\n' && start < text.len && ++lines == most_lines)
            break;
    return start == 0 ? text : bytes_of(text.data + start, text.len - start);
}

/* ---- The report ---- */

static void print_time(FILE *out, const char *label, const Zone *zone, uint64_t time) {
    if (time)
        fprintf(out, "%s%s\n", label, zone_format(zone, time - time % NS_PER_S).text);
}

static void print_command(FILE *out, const Pb__Record *record) {
    bool is_message = strcmp(record->kind, "message") == 0;
    char quoted[QUOTED_SIZE(ARGUMENT_BYTES)];

    fputs(is_message ? "Message:  " : "Command:  ", out);
    for (size_t i = 0; i < record->n_argv; i++) {
        ProtobufCBinaryData word = record->argv[i];
        word.len = MIN(word.len, ARGUMENT_BYTES);
        if (is_message) {
            fprintf(out, " %.*s", BYTES_ARGS(word));
        } else {
            quote_word(quoted, word.data, word.len);
            fprintf(out, " %s", quoted);
        }
    }
}

static void print_report(FILE *out, const Report *report, ProtobufCBinaryData shown) {
    const Pb__Record *record = report->record;

    fprintf(out, "Job:       %" PRIu64 "%s%s\n", record->id, *record->name ? " " : "",
            record->name);
    print_command(out, record);
    fprintf(out, "\nResult:    %s", state_name(record->state).text);
    if (record->has_exit_code_case)
        fprintf(out, ", exit code %d", record->exit_code);
    if (record->attempt > 1)
        fprintf(out, ", after %u attempts", record->attempt);
    fputc('\n', out);
    if (*record->reason)
        fprintf(out, "Reason:    %s\n", record->reason);
    if (record->directory.len > 0)
        fprintf(out, "Directory: %.*s\n", BYTES_ARGS(record->directory));
    if (record->output.len > 0)
        fprintf(out, "Output:    in %.*s\n", BYTES_ARGS(record->output));
    print_time(out, "Started:   ", &report->zone, record->started_at);
    print_time(out, "Ended:     ", &report->zone, record->ended_at);
    if (report->restarts)
        fputs(
            "Next:      it is restarted; while it keeps failing at once, you are not told again\n",
            out);

    if (shown.len < report->output.len)
        fprintf(out, "The rest:  phasectl log %" PRIu64 "\n", record->id);
    if (shown.len == 0)
        return;
    fputc('\n', out);
    fwrite(shown.data, 1, shown.len, out);
    if (shown.data[shown.len - 1] != '\n')
        fputc('\n', out);
}

/* ---- The mail's header ---- */

/* Only printable ASCII, so that no name or command can begin a header of its own. */
static void print_title(FILE *out, const Pb__Record *record) {
    bool is_shell = record->n_argv > 2 && bytes_equal(record->argv[1], bytes_of_string("-c"));
    ProtobufCBinaryData title = bytes_of_string(record->name);

    if (title.len == 0)
        title = record->argv[is_shell ? 2 : 0];
    for (size_t i = 0; i < MIN(title.len, SUBJECT_BYTES); i++)
        fputc(title.data[i] >= ' ' && title.data[i] <= '~' ? title.data[i] : '?', out);
}

static void print_header(FILE *out, const Pb__Record *record) {
    char host[HOST_NAME_MAX + 1] = "";

    assert(!strpbrk(record->mail, "\r\n"));
    gethostname(host, sizeof(host));
    fprintf(out, "To: %s\nSubject: phased on %s: ", record->mail, host);
    print_title(out, record);
    fprintf(out,
            ": %s\n"
            "Auto-Submitted: auto-generated\n"
            "MIME-Version: 1.0\n"
            "Content-Type: text/plain; charset=UTF-8\n"
            "Content-Transfer-Encoding: 8bit\n\n",
            state_name(record->state).text);
}

static ssize_t append(void *buffer, const char *bytes, size_t size) {
    return buffer_append(buffer, bytes, size) < 0 ? 0 : (ssize_t)size;
}

static ProtobufCBinaryData write_text(const Report *report, bool is_mail, Arena *arena) {
    AUTO_BUFFER Buffer text = {0};

    /* A stream from open_memstream() would not tell that it has run out of memory. */
    FILE *out = fopencookie(&text, "w", (cookie_io_functions_t){.write = append});
    if (!out) {
        arena->failed = true;
        return bytes_of(NULL, 0);
    }
    if (is_mail) {
        print_header(out, report->record);
        print_report(out, report, last_lines(report->output, SIZE_MAX, MAIL_BYTES));
    } else {
        print_report(out, report, last_lines(report->output, HOOK_LINES, HOOK_BYTES));
    }
    if (fflush(out) != 0 || ferror(out))
        arena->failed = true;
    fclose(out);
    return bytes_copy(arena, bytes_of_buffer(&text));
}

ProtobufCBinaryData report_for_hook(const Report *report, Arena *arena) {
    return write_text(report, false, arena);
}

ProtobufCBinaryData report_for_mail(const Report *report, Arena *arena) {
    return write_text(report, true, arena);
}
