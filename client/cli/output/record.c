#include "cli/output/record.h"

#include <inttypes.h>

#include "cli/die.h"
#include "cli/output/text.h"
#include "common/duration.h"
#include "common/quote.h"
#include "proto/json.h"

/* ---- The command ---- */

static char *quote_all(const char *label, const ProtobufCBinaryData *words, size_t count) {
    size_t most = strlen(label) + 1;
    for (size_t i = 0; i < count; i++)
        most += QUOTED_SIZE(words[i].len);

    char *command = must(malloc(most)), *out = stpcpy(command, label);
    for (size_t i = 0; i < count; i++)
        out = quote_word(stpcpy(out, i > 0 ? " " : ""), words[i].data, words[i].len);
    *out = '\0';
    return command;
}

char *record_argv(const Pb__Record *record) {
    return quote_all(record_is(record, "message") ? "(message) " : "", record->argv,
                     record->n_argv);
}

static bool is_word(ProtobufCBinaryData word, const char *text) {
    return word.len == strlen(text) && memcmp(word.data, text, word.len) == 0;
}

/*
 * `add -c STRING OPERAND...` makes the argv /bin/sh -c STRING sh OPERAND... A jobs file has no
 * operands, but may name another shell.
 */
char *record_command(const Pb__Record *record) {
    const ProtobufCBinaryData *argv = record->argv;
    char *command;

    if (record->n_argv < 4 || !is_word(argv[1], "-c") || !is_word(argv[3], "sh") ||
        argv[2].len == 0)
        return record_argv(record);
    if (record->n_argv == 4)
        return must(strndup((const char *)argv[2].data, argv[2].len));
    if (!is_word(argv[0], "/bin/sh"))
        return record_argv(record);

    char *script = quote_all("-c ", argv + 2, 1);
    char *operands = quote_all("", argv + 4, record->n_argv - 4);
    if (asprintf(&command, "%s %s", script, operands) < 0)
        must(NULL);
    free(script);
    free(operands);
    return command;
}

/* ---- How it ended ---- */

int record_exit_status(const Pb__Record *record) {
    switch (record->state) {
    case PB__STATE__STATE_OK:
        return EXIT_SUCCESS;
    case PB__STATE__STATE_FAILED:
        return record->exit_code != 0 ? record->exit_code : EXIT_FAILURE;
    case PB__STATE__STATE_TIMEOUT:
        return EXIT_TIMEOUT;
    default:
        return EXIT_FAILURE;
    }
}

static void print_result(const Pb__Record *record) {
    const uint8_t *text = record->result.data;
    size_t size = record->result.len;

    if (size > 0 && !isatty(STDOUT_FILENO)) {
        fwrite(text, 1, size, stdout);
        return;
    }
    for (size_t at = 0, length; at < size; at += length + 1) {
        const uint8_t *newline = memchr(text + at, '\n', size - at);
        length = newline ? (size_t)(newline - text) - at : size - at;
        text_print(stdout, text + at, length, TEXT_WHOLE);
        putchar('\n');
    }
}

bool record_print_result(const Pb__Record *record) {
    print_result(record);
    if (record->log_cut)
        complain("the result of message %" PRIu64 " was cut after %zu bytes; only its worker's "
                 "output has the rest",
                 record->id, record->result.len);
    return !record->log_cut;
}

Ending record_ending(const Pb__Record *record, Pb__State state) {
    const char *signal = record->signal ? sigabbrev_np((int)record->signal) : NULL;
    Ending how;

    if (state == PB__STATE__STATE_TIMEOUT)
        snprintf(how.text, sizeof(how.text), "timed out after %s",
                 duration_format(record->timeout_ns).text);
    else if (state == PB__STATE__STATE_OK)
        snprintf(how.text, sizeof(how.text), "ended ok");
    else if (state != PB__STATE__STATE_FAILED)
        snprintf(how.text, sizeof(how.text), "was %s",
                 enum_name(&pb__state__descriptor, (int)state).text);
    else if (signal)
        snprintf(how.text, sizeof(how.text), "was killed by SIG%s", signal);
    else
        snprintf(how.text, sizeof(how.text), "failed with exit code %d",
                 record->exit_code != 0 ? record->exit_code : EXIT_FAILURE);
    return how;
}

void record_complain(const Pb__Record *record) {
    bool named = *record->name;

    complain("job %" PRIu64 "%s%s%s %s%s%s", record->id, named ? " (" : "", record->name,
             named ? ")" : "", record_ending(record, record->state).text,
             *record->reason ? ": " : "", record->reason);
}
