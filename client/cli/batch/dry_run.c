#include "cli/batch/dry_run.h"

#include "cli/die.h"
#include "cli/output/record.h"
#include "cli/output/text.h"
#include "proto/placeholders.h"

static void print_command(ProtobufCBinaryData *words, size_t count) {
    Pb__Record record = PB__RECORD__INIT;

    record.argv = words;
    record.n_argv = count;
    char *line = record_argv(&record);
    text_print(stdout, line, strlen(line), TEXT_WHOLE);
    putchar('\n');
    free(line);
}

void dry_run_print(const char *const argv[], const Inputs *inputs) {
    AUTO_ARENA Arena arena = {0};
    size_t word_count = 0, count;

    while (argv[word_count])
        word_count++;
    ProtobufCBinaryData *words = must(calloc(word_count + 1, sizeof(*words)));
    for (size_t i = 0; i < word_count; i++)
        words[i] = bytes_of_string(argv[i]);

    for (size_t i = 0; i < inputs->count; i++) {
        Input input = {.text = bytes_of(inputs->items[i].iov_base, inputs->items[i].iov_len),
                       .number = i + 1,
                       .columns = inputs->columns};
        ProtobufCBinaryData *command =
            must(placeholders_command(words, word_count, input, &arena, &count));
        print_command(command, count);
        arena_reset(&arena);
    }
    free(words);
    must_flush();
}
