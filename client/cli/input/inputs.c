#include "cli/input/inputs.h"

#include "cli/die.h"
#include "cli/input/columns.h"
#include "cli/input/rows.h"
#include "proto/limits.h"
#include "proto/placeholders.h"

typedef struct Lists {
    Each *all; /* in the order of the command line */
    size_t count;
} Lists;

static void check_options(const Arguments *arguments) {
    static const char *const needs[][3] = {
        {"null", "each", "-0"},
        {"csv", "each", "--csv"},
        {"header", "csv", "--header"},
        {"no-header", "csv", "--no-header"},
    };

    for (size_t i = 0; i < ARRAY_SIZE(needs); i++)
        if (arguments_given(arguments, needs[i][0]) && !arguments_given(arguments, needs[i][1]))
            arguments_refuse(arguments, "%s needs --%s", needs[i][2], needs[i][1]);
    if (arguments_given(arguments, "csv") && arguments_given(arguments, "null"))
        arguments_refuse(arguments, "--csv and -0 exclude each other");
    if (arguments_given(arguments, "header") && arguments_given(arguments, "no-header"))
        arguments_refuse(arguments, "--header and --no-header exclude each other");
}

/* Only an option's last use can be asked for, so that is withdrawn while the others are read. */
static void read_lists(const Arguments *arguments, bool stdin_is_taken, Lists *lists) {
    Given *last = arguments_given(arguments, "each");
    if (!last)
        return;
    const char *path = arguments_value(arguments, "each");
    const Option *option = last->option;
    bool is_stdin = strcmp(path, "-") == 0;

    if (is_stdin && stdin_is_taken)
        arguments_refuse(arguments, "only one --each can read standard input");
    last->option = NULL;
    read_lists(arguments, stdin_is_taken || is_stdin, lists);
    last->option = option;

    lists->all = must(reallocarray(lists->all, lists->count + 1, sizeof(*lists->all)));
    if (arguments_given(arguments, "csv"))
        lists->all[lists->count] = rows_read(path);
    else
        lists->all[lists->count] = each_read(path, arguments_given(arguments, "null"));
    lists->count++;
}

/* ---- Columns ---- */

static Columns columns_of(const Lists *lists, const Arguments *arguments, Arena *arena) {
    bool is_csv = arguments_given(arguments, "csv");
    bool may_have_names = is_csv && !arguments_given(arguments, "no-header");
    Columns columns = {.refuse_unknown = is_csv || lists->count > 1};

    columns.all = must(arena_alloc(arena, LIMIT_COLUMNS * sizeof(*columns.all)));
    for (const Each *list = lists->all; list < lists->all + lists->count; list++) {
        ProtobufCBinaryData names = bytes_of_string("");
        if (may_have_names && list->count > 0)
            names = each_input(list, 0);
        if (list->columns == 0) /* an empty file has no column to miss */
            columns.refuse_unknown = false;
        if (columns.count + list->columns > LIMIT_COLUMNS)
            die("%s: there are more than the limit of %u columns", list->source, LIMIT_COLUMNS);
        for (size_t i = 0; i < list->columns; i++)
            columns.all[columns.count++] = (Column){.name = placeholders_take_value(&names),
                                                    .source = list->source,
                                                    .line = MAX(list->first_number, (size_t)1)};
    }
    return columns;
}

static void number_option(const Arguments *arguments, const char *name, Columns *columns,
                          Arena *arena) {
    Given *given = arguments_given(arguments, name);
    if (given)
        given->text = columns_number(columns, given->text, arena);
}

static bool has_header(const Each *rows, const Column *columns, const Arguments *arguments) {
    if (rows->count == 0 || arguments_given(arguments, "no-header"))
        return false;
    if (arguments_given(arguments, "header"))
        return true;
    for (size_t i = 0; i < rows->columns; i++)
        if (columns[i].is_named)
            return true;
    if (!rows_seem_to_have_header(rows))
        return false;
    complain("%s, line %zu: taken as the header; --no-header makes it an input, and --header "
             "silences this",
             rows->source, rows->first_number);
    return true;
}

static void drop_headers(Lists *lists, const Column *columns, const Arguments *arguments) {
    for (Each *rows = lists->all; rows < lists->all + lists->count; rows++) {
        if (has_header(rows, columns, arguments))
            memmove(rows->inputs, rows->inputs + 1, --rows->count * sizeof(*rows->inputs));
        columns += rows->columns;
    }
}

/* ---- Combinations ---- */

static size_t count_combinations(const Lists *lists) {
    size_t count = 1;

    for (size_t i = 0; i < lists->count; i++)
        count = MIN(count * lists->all[i].count, (size_t)LIMIT_EACH + 1);
    if (count > LIMIT_EACH)
        die("the lists of --each have more than the limit of %u combinations", LIMIT_EACH);
    return count;
}

/* The last list changes fastest, as in GNU parallel. */
static void combine(const Lists *lists, Inputs *inputs) {
    AUTO_BUFFER Buffer text = {0};
    size_t total = 0;

    inputs->count = count_combinations(lists);
    inputs->items = must(arena_alloc(&inputs->arena, (inputs->count + 1) * sizeof(struct iovec)));
    for (size_t index = 0; index < inputs->count; index++) {
        size_t period = inputs->count;
        for (const Each *list = lists->all; list < lists->all + lists->count; list++) {
            period /= list->count;
            ProtobufCBinaryData values = each_input(list, index / period % list->count);
            must(buffer_reserve(&text, values.len + 1));
            buffer_append(&text, values.data, values.len);
            buffer_append(&text, "", 1);
        }
        size_t size = buffer_size(&text);
        total += size - 1;
        if (total > LIMIT_DATA)
            die("the combinations of --each are larger than the limit of %zu MiB",
                (size_t)(LIMIT_DATA / MIB));
        inputs->items[index] =
            (struct iovec){must(arena_copy(&inputs->arena, buffer_data(&text), size)), size - 1};
        buffer_clear(&text);
    }
}

static void check_sizes(const Lists *lists, const char *const *argv, uint32_t columns) {
    Input longest = {.text.len = lists->count - 1, .columns = columns};
    const Each *culprit = lists->all;

    for (const Each *list = lists->all; list < lists->all + lists->count; list++) {
        longest.text.len += list->longest_size;
        if (list->longest_size > culprit->longest_size)
            culprit = list;
    }
    size_t largest = longest.text.len;
    for (const char *const *word = argv; *word; word++)
        largest = MAX(largest, placeholders_bound(bytes_of_string(*word), longest));
    if (largest >= LIMIT_ARGUMENT)
        each_refuse_longest(culprit, "Linux needs an argument to be below the limit of 128 KiB");
}

Inputs inputs_read(Arguments *arguments, const char **argv, const char *script) {
    Inputs inputs = {0};
    Lists lists = {0};

    check_options(arguments);
    read_lists(arguments, false, &lists);
    if (lists.count == 0)
        return inputs;

    Columns columns = columns_of(&lists, arguments, &inputs.arena);
    inputs.columns = MAX(columns.count, 1U);
    if (script)
        columns_check_script(&columns, script);
    for (const char **word = argv; *word; word++)
        if (*word != script)
            *word = columns_number(&columns, *word, &inputs.arena);
    number_option(arguments, "name", &columns, &inputs.arena);
    number_option(arguments, "output", &columns, &inputs.arena);
    if (arguments_given(arguments, "csv"))
        drop_headers(&lists, columns.all, arguments);
    combine(&lists, &inputs);

    const char *name = arguments_value(arguments, "name");
    if (name && !placeholders_used(bytes_of_string(name), (Input){.columns = inputs.columns}))
        arguments_refuse(arguments,
                         "the commands of --each cannot share one --name; put {} or {#} in it");
    if (inputs.count > 0)
        check_sizes(&lists, argv, inputs.columns);
    for (size_t i = 0; i < lists.count; i++)
        each_free(&lists.all[i]);
    free(lists.all);
    return inputs;
}

void inputs_free(Inputs *inputs) {
    arena_free(&inputs->arena);
}
