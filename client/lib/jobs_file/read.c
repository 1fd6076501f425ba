/* Keys are given as options to jobs of a handle that never connects, so the table reads them. */
#include "lib/jobs_file/read.h"

#include <assert.h>
#include <ctype.h>

#include "common/utf8.h"
#include "lib/jobs_file/blame.h"
#include "lib/options/options.h"

typedef struct Reader {
    Tree *tree;
    phase_t *scratch;
    const Node *defaults; /* or NULL */

    /* The job or the queue that is being read. */
    phase_command command;
    const Entry *subject;
    phase_id id;
    Pb__Job *spec;
} Reader;

static bool is(const char *key, const char *name) {
    return strcmp(key, name) == 0;
}

static bool is_null(const Node *value) {
    return value->plain && word_is_null(value->text);
}

/* Where the value may be any text, only null takes a default away. */
static bool is_unset(const char *key, const Node *value) {
    bool any_text = is(key, "run") || is(key, "stdin") || is(key, "on");
    return is_null(value) || (value->plain && !any_text && strcasecmp(value->text, "false") == 0);
}

/* The job's own value, else the default, else NULL. */
static const Node *value_of(const Reader *reader, const char *key) {
    const Node *value = node_find(reader->subject->value, key);

    if (!value)
        value = node_find(reader->defaults, key);
    return value && !is_unset(key, value) ? value : NULL;
}

/* ---- Checking keys ---- */

static bool is_key(const char *key, phase_command command) {
    if (command == PHASE_FOR_EXEC && (is(key, "run") || is(key, "shell") || is(key, "stdin")))
        return true;
    return option_find(key, command);
}

/* For the words of Compose, supervisord and Kubernetes. */
static const char *our_word(const char *key) {
    static const char *const words[][2] = {
        {"command", "run"},       {"cmd", "run"},         {"environment", "env"},
        {"working-dir", "chdir"}, {"directory", "chdir"}, {"depends-on", "after"},
        {"schedule", "cron"},     {"retries", "retry"},   {"autorestart", "restart"},
    };

    for (size_t i = 0; i < ARRAY_SIZE(words); i++)
        if (is(key, words[i][0]))
            return words[i][1];
    return key;
}

static int refuse_unknown_key(Tree *tree, const Node *key, phase_command command) {
    char usual[64];

    snprintf(usual, sizeof(usual), "%s", key->text + strspn(key->text, "-"));
    for (char *at = usual; *at; at++)
        *at = (char)(*at == '_' ? '-' : tolower((uint8_t)*at));
    if (is_key(our_word(usual), command))
        return tree_refuse(tree, key->line, "unknown key \"%.60s\"; write \"%s\"", key->text,
                           our_word(usual));
    return tree_refuse(tree, key->line, "unknown key \"%.60s\"; the keys are %s", key->text,
                       command == PHASE_FOR_EXEC
                           ? "run, shell and the long options of 'phasectl add --help'"
                           : "the long options of 'phasectl queue --help'");
}

/* An empty value is what a file that is cut off ends with. */
static int check_given(Tree *tree, const Entry *entry) {
    if (!entry->value->plain || entry->value->size > 0)
        return 0;
    return tree_refuse(tree, entry->key->line,
                       "\"%.60s\" has no value; give one, or \"\" for empty text, or null for "
                       "none",
                       entry->key->text);
}

static int check_text(Tree *tree, const char *key, const Node *value) {
    if (value->type != NODE_TEXT)
        return tree_refuse(tree, value->line,
                           "\"%.60s\" needs text here, not a %s; put the value in quotes", key,
                           value->type == NODE_LIST ? "list" : "map");
    if (strlen(value->text) != value->size && !is(key, "stdin"))
        return tree_refuse(tree, value->line, "\"%.60s\" cannot hold a NUL", key);
    return 0;
}

static int check_keys(Tree *tree, const Entry *owner, phase_command command) {
    if (owner->value->type != NODE_MAP)
        return tree_refuse(tree, owner->key->line, "\"%.60s\" needs keys below it, such as \"%s\"",
                           owner->key->text,
                           command == PHASE_FOR_EXEC ? "run: COMMAND" : "limit: 1");
    ENTRY_EACH(entry, owner->value) {
        const char *key = entry->key->text;
        size_t line = entry->key->line;

        if (!is_key(key, command))
            return refuse_unknown_key(tree, entry->key, command);
        if (is(key, "name") || is(key, "replace") || is(key, "remove"))
            return tree_refuse(tree, line,
                               "\"%s\" has no place in a jobs file, where the "
                               "key above it is the name; take the line out",
                               key);
        if (is(key, "clean-env") && !word_is_true(entry->value->text))
            return tree_refuse(tree, line,
                               "a job of a file always has a clean "
                               "environment; give its variables in \"env\"");
        if (is(key, "chdir") && entry->value->plain && is(entry->value->text, "~"))
            return tree_refuse(tree, line,
                               "a bare ~ is null to YAML; write \"~\" for the "
                               "home directory, or null for the file's folder");
        if (check_given(tree, entry) < 0)
            return -1;
    }
    return 0;
}

/* ---- Options ---- */

static int set_option(Reader *reader, const char *key, const char *text, size_t line) {
    if (phase_set_option(reader->scratch, reader->id, key, text) < 0)
        return blame_line(reader->tree, line, reader->subject, phase_error(reader->scratch));
    return 0;
}

static int set_text(Reader *reader, const char *key, const Node *value) {
    if (check_text(reader->tree, key, value) < 0)
        return -1;
    return set_option(reader, key, value->text, value->line);
}

static int set_key(Reader *reader, const Option *option, const Node *value) {
    const char *key = option->shown.name;

    if (is_unset(key, value))
        return 0;
    if (!option->shown.value) {
        if (word_is_true(value->text))
            return set_option(reader, key, NULL, value->line);
        if (word_is_false(value->text))
            return 0;
        return tree_refuse(reader->tree, value->line, "\"%s\" is true or false", key);
    }
    if (value->type != NODE_LIST || !(option->shown.flags & PHASE_OPTION_LIST))
        return set_text(reader, key, value);
    ENTRY_EACH(entry, value)
        if (set_text(reader, key, entry->value) < 0)
            return -1;
    return 0;
}

static int set_listed_variables(Reader *reader, const Node *list, const Node *overruled) {
    ENTRY_EACH(entry, list) {
        const char *text = entry->value->text;
        char *name = strndup(text, strcspn(text, "="));
        if (!name)
            return tree_out_of_memory(reader->tree);
        bool is_overruled = node_find(overruled, name);
        free(name);
        if (!is_overruled && set_text(reader, "env", entry->value) < 0)
            return -1;
    }
    return 0;
}

/* Those of a map or of a list of NAME=VALUE, but for the ones in the map `overruled`. */
static int set_variables(Reader *reader, const Node *variables, const Node *overruled) {
    Tree *tree = reader->tree;

    if (!variables)
        return 0;
    if (variables->type == NODE_LIST)
        return set_listed_variables(reader, variables, overruled);
    if (variables->type == NODE_TEXT)
        return set_key(reader, option_find("env", PHASE_FOR_EXEC), variables);
    ENTRY_EACH(entry, variables) {
        const char *name = entry->key->text;
        char *variable;

        if (!*name || strchr(name, '='))
            return tree_refuse(tree, entry->key->line,
                               "\"%.60s\" is no variable's name; write NAME: VALUE", name);
        if (check_given(tree, entry) < 0 || check_text(tree, name, entry->value) < 0)
            return -1;
        if (is_null(entry->value) || node_find(overruled, name))
            continue;
        if (asprintf(&variable, "%s=%s", name, entry->value->text) < 0)
            return tree_out_of_memory(tree);
        int r = set_option(reader, "env", variable, entry->key->line);
        free(variable);
        if (r < 0)
            return r;
    }
    return 0;
}

/* ---- Defaults ---- */

static const Option *trigger_in(const Reader *reader, const Node *map) {
    ENTRY_EACH(entry, map) {
        const Option *option = option_find(entry->key->text, PHASE_FOR_EXEC);
        if (option && option->shown.flags & PHASE_OPTION_TRIGGER &&
            value_of(reader, entry->key->text))
            return option;
    }
    return NULL;
}

/* Whether the job can have that default. */
static bool suits(const Reader *reader, const Option *option) {
    const Node *own = reader->subject->value;
    const Option *own_trigger = trigger_in(reader, own);
    const Option *trigger = own_trigger ? own_trigger : trigger_in(reader, reader->defaults);
    bool repeats = trigger && trigger->shown.flags & PHASE_OPTION_REPEATS;
    const Node *restart = repeats ? NULL : value_of(reader, "restart");
    bool is_service = restart && !word_is_false(restart->text);
    const char *key = option->shown.name;

    if (option->shown.flags & PHASE_OPTION_TRIGGER)
        return !own_trigger;
    if (is(key, "tz"))
        return trigger && (is(trigger->shown.name, "at") || is(trigger->shown.name, "cron"));
    if (option->trigger)
        return trigger && trigger->trigger == option->trigger;
    if (is(key, "overlap") || is(key, "now"))
        return repeats;
    if (is(key, "missed"))
        return trigger && trigger->trigger == PB__JOB__KIND_TIMER;
    if (is(key, "restart"))
        return !repeats && !(node_find(own, "retry") && value_of(reader, "retry"));
    if (is(key, "retry"))
        return !is_service;
    if (is(key, "jitter"))
        return trigger || is_service || value_of(reader, "retry");
    return true;
}

/* The special keys are left to read_job(). */
static int set_keys(Reader *reader, const Node *map) {
    ENTRY_EACH(entry, map) {
        const char *key = entry->key->text;
        const Option *option = option_find(key, reader->command);

        if (!option || is(key, "env"))
            continue;
        if (map != reader->subject->value &&
            (node_find(reader->subject->value, key) || !suits(reader, option)))
            continue;
        if (set_key(reader, option, entry->value) < 0)
            return -1;
    }
    return 0;
}

/* ---- Jobs and queues ---- */

static int begin(Reader *reader, const Entry *subject, Pb__Job__KindCase kind,
                 const ProtobufCMessage *message) {
    const Node *name = subject->key;

    reader->subject = subject;
    reader->command = kind == PB__JOB__KIND_EXEC ? PHASE_FOR_EXEC : PHASE_FOR_QUEUE;
    if (name->size == 0 || !utf8_valid(name->text, name->size))
        return tree_refuse(reader->tree, name->line, "a name is UTF-8 text, and not empty");
    if (check_keys(reader->tree, subject, reader->command) < 0)
        return -1;
    reader->id = job_id(job_start(reader->scratch, kind, message, NULL, NULL));
    if (job_unsent(reader->scratch, reader->id, &reader->spec) != 0)
        return tree_out_of_memory(reader->tree);
    return 0;
}

static int finish(Reader *reader) {
    if (phase_check_options(reader->scratch, reader->id) < 0)
        return blame_subject(reader->tree, reader->subject, phase_error(reader->scratch));
    return 0;
}

static int add_word(Reader *reader, const char *word) {
    ProtobufCMessage *exec = &reader->spec->exec->base;
    ProtobufCBinaryData bytes = bytes_of_string(word);

    if (field_append(exec, field_named(exec, "argv"), &bytes, &reader->scratch->outbox.arena) < 0)
        return tree_out_of_memory(reader->tree);
    return 0;
}

static int set_command(Reader *reader) {
    const Node *run = value_of(reader, "run"), *shell = value_of(reader, "shell");
    const Node *name = reader->subject->key;
    Tree *tree = reader->tree;

    if (!run || run->size + run->count == 0)
        return tree_refuse(tree, name->line, "%.60s has no command; add \"run: COMMAND\"",
                           name->text);
    if (run->type == NODE_LIST) {
        if (shell && node_find(reader->subject->value, "shell"))
            return tree_refuse(tree, shell->line,
                               "a list in \"run\" is run with no shell; "
                               "make it a string, or take \"shell\" out");
        ENTRY_EACH(word, run)
            if (check_text(tree, "run", word->value) < 0 || add_word(reader, word->value->text) < 0)
                return -1;
        return 0;
    }

    if (check_text(tree, "run", run) < 0 || (shell && check_text(tree, "shell", shell) < 0))
        return -1;
    const char *words[] = {shell ? shell->text : DEFAULT_SHELL, "-c", run->text, "sh"};
    for (size_t i = 0; i < ARRAY_SIZE(words); i++)
        if (add_word(reader, words[i]) < 0)
            return -1;
    return 0;
}

static int read_job(Reader *reader, const Entry *job, Buffer *frames) {
    Pb__Exec exec = PB__EXEC__INIT;
    Pb__Job spec = PB__JOB__INIT;

    exec.name = (char *)job->key->text;
    exec.detach = exec.clean_env = true;
    if (begin(reader, job, PB__JOB__KIND_EXEC, &exec.base) < 0 || set_command(reader) < 0)
        return -1;
    if (reader->defaults && reader->defaults != job->value &&
        set_keys(reader, reader->defaults) < 0)
        return -1;

    const Node *own = node_find(job->value, "env"), *input = value_of(reader, "stdin");
    const Node *shared = value_of(reader, "env") ? node_find(reader->defaults, "env") : NULL;
    if (set_keys(reader, job->value) < 0 || set_variables(reader, shared, own) < 0 ||
        set_variables(reader, own, NULL) < 0 ||
        (input && check_text(reader->tree, "stdin", input) < 0) || finish(reader) < 0)
        return -1;
    if (input)
        reader->spec->exec->stdin = bytes_of(input->text, input->size);

    spec.kind_case = PB__JOB__KIND_EXEC;
    spec.exec = reader->spec->exec;
    int r = frame_put(frames, &spec.base);
    if (r == -EMSGSIZE || buffer_size(frames) > LIMIT_DATA)
        return tree_refuse(reader->tree, job->key->line,
                           "with their defaults, the jobs so far pass the limit of %zu MiB; "
                           "split the file",
                           (size_t)(LIMIT_DATA / MIB));
    return r < 0 ? tree_out_of_memory(reader->tree) : 0;
}

/* What the file leaves out goes back to its default, except for a pause. */
static int read_queue(Reader *reader, const Entry *queue, Arena *arena, Pb__QueueChange **ret) {
    Pb__QueueChange blank = PB__QUEUE_CHANGE__INIT;

    blank.name = (char *)queue->key->text;
    if (begin(reader, queue, PB__JOB__KIND_QUEUE, &blank.base) < 0 ||
        set_keys(reader, queue->value) < 0 || finish(reader) < 0)
        return -1;

    assert(reader->spec);
    Pb__QueueChange *change = reader->spec->queue;
    change->has_limit_case = PB__QUEUE_CHANGE__HAS_LIMIT_LIMIT;
    change->has_rate_case = PB__QUEUE_CHANGE__HAS_RATE_RATE;
    change->has_slurm_case = PB__QUEUE_CHANGE__HAS_SLURM_SLURM;
    change->has_on_failure_case = PB__QUEUE_CHANGE__HAS_ON_FAILURE_ON_FAILURE;
    if (message_unpack(message_pack(&change->base, arena), change->base.descriptor, arena, ret) < 0)
        return tree_out_of_memory(reader->tree);
    return 0;
}

static int check_sections(Tree *tree) {
    const Node *root = tree->root;

    if (root && root->type == NODE_MAP) {
        ENTRY_EACH(entry, root) {
            const char *key = entry->key->text;
            size_t line = entry->key->line;

            if (!is(key, "defaults") && !is(key, "queues") && !is(key, "jobs"))
                return tree_refuse(tree, line,
                                   "unknown key \"%.60s\"; the top has "
                                   "defaults, queues and jobs, and the rest is indented",
                                   key);
            if (entry->value->type != NODE_MAP)
                return tree_refuse(tree, line,
                                   "\"%s\" needs NAME: lines below it; if "
                                   "there are to be none, write \"%s: {}\"",
                                   key, key);
            if (entry->value->count > LIMIT_JOBS_FILE_JOBS)
                return tree_refuse(tree, line,
                                   "there are more %s than the limit of %u; "
                                   "split the file",
                                   key, LIMIT_JOBS_FILE_JOBS);
            if (is(key, "defaults") && check_keys(tree, entry, PHASE_FOR_EXEC) < 0)
                return -1;
        }
    }
    if (!node_find(root, "jobs"))
        return tree_refuse(tree, 1,
                           "the file has no \"jobs:\", so it may be empty or cut "
                           "off; to remove all of its jobs, write \"jobs: {}\"");
    return 0;
}

static int read_sections(Reader *reader, Arena *arena, Pb__Apply *apply) {
    const Node *root = reader->tree->root, *queues = node_find(root, "queues");
    const Node *jobs = node_find(root, "jobs");
    AUTO_BUFFER Buffer frames = {0};

    if (queues) {
        apply->queues = arena_alloc(arena, (queues->count + 1) * sizeof(Pb__QueueChange *));
        if (!apply->queues)
            return tree_out_of_memory(reader->tree);
        ENTRY_EACH(queue, queues)
            if (read_queue(reader, queue, arena, &apply->queues[apply->n_queues++]) < 0)
                return -1;
    }
    reader->defaults = node_find(root, "defaults");
    ENTRY_EACH(job, jobs)
        if (read_job(reader, job, &frames) < 0)
            return -1;
    apply->jobs = bytes_copy(arena, bytes_of_buffer(&frames));
    if (arena->failed || reader->scratch->outbox.arena.failed)
        return tree_out_of_memory(reader->tree);
    return 0;
}

int jobs_file_read(Tree *tree, Arena *arena, Pb__Apply *apply) {
    if (check_sections(tree) < 0)
        return -tree->fault.number;
    Reader reader = {.tree = tree, .scratch = phase_new(PHASE_UNORDERED)};
    if (!reader.scratch)
        return tree_out_of_memory(tree);

    int r = read_sections(&reader, arena, apply);
    phase_close(reader.scratch);
    return r < 0 ? -tree->fault.number : 0;
}
