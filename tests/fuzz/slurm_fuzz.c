/* A queue's arguments for srun. The command line is only built. */
#include "engine/commands/slurm.h"
#include "proto/limits.h"
#include "tests/fuzz/fuzz.h"

enum {
    WORDS_BEFORE = 5, /* those that the daemon puts around the queue's */
    WORDS_AFTER = 3,
};

static Pb__Start wrapped(ProtobufCBinaryData arguments, Arena *arena) {
    ProtobufCBinaryData program = bytes_of_string("program");
    Pb__Attempt attempt = PB__ATTEMPT__INIT;
    Pb__Start start = PB__START__INIT;

    start.attempt = &attempt;
    start.argv = &program;
    start.n_argv = 1;
    assert(slurm_wrap(&start, arguments, "/state", arena) == 0);
    assert(start.n_argv >= WORDS_BEFORE + WORDS_AFTER);
    assert(bytes_equal(start.argv[start.n_argv - 1], program));
    return start;
}

static void append_quoted(Buffer *out, ProtobufCBinaryData word) {
    buffer_append(out, " '", 2);
    for (size_t i = 0; i < word.len; i++)
        if (word.data[i] == '\'')
            buffer_append(out, "'\\''", 4);
        else
            buffer_append(out, word.data + i, 1);
    buffer_append(out, "'", 1);
}

/* Quoted anew, the words must split into themselves. */
static void check(ProtobufCBinaryData arguments, Arena *arena) {
    Pb__Start first = wrapped(arguments, arena);
    Buffer text = {0};

    for (size_t i = WORDS_BEFORE; i < first.n_argv - WORDS_AFTER; i++) {
        assert(!bytes_equal(first.argv[i], bytes_of_string("--")));
        append_quoted(&text, first.argv[i]);
    }
    if (buffer_size(&text) <= LIMIT_SRUN_ARGUMENTS) {
        Pb__Start second = wrapped(bytes_of(buffer_data(&text), buffer_size(&text)), arena);
        assert(second.n_argv == first.n_argv);
        for (size_t i = WORDS_BEFORE; i < first.n_argv; i++)
            assert(bytes_equal(second.argv[i], first.argv[i]));
    }
    buffer_free(&text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    Arena arena = {0};

    if (!slurm_check(bytes_of(data, size)))
        check(bytes_of(data, size), &arena);
    arena_free(&arena);
    return 0;
}
