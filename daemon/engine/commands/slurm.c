#include "engine/commands/slurm.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/random.h>

#include "common/macros.h"
#include "engine/commands/slurm_allocation.h"
#include "proto/limits.h"
#include "proto/surroundings.h"

#define BLANKS " \t\r\n"
#define FLAGS "EHlOQsuXZ" /* srun's options of one letter that take no value, but for -v */
#define SEPARATOR ":"     /* to srun, even among a command's arguments, it begins more options */

/*
 * Takes the job's name, the grace period in seconds, the state folder, the stop signal, and the
 * pauses between its looks during the grace period. TERM to srun would kill
 * the tasks outright, and KILL is prompt only if it is sent to the step, not to the job. While
 * squeue fails, the job counts as still there. The variables would narrow what the programs see.
 *
 * All the scripts for one cluster share each squeue. A script leaves a file with its job's name and
 * takes the lock. If the file has gone by then, the list was begun after it asked, and will do.
 * Otherwise it waits for others to ask too, removes their files and makes the list. Only a list
 * that is whole has the line "end". Without --all, squeue leaves out hidden partitions.
 */
static const char stop_script[] =
    "command -v squeue && command -v scancel || exit\n"
    "unset $(env | sed -nE 's/^((SQUEUE|SCANCEL)_[A-Z_]*)=.*/\\1/p')\n"
    "umask 077\n"
    "name=$1 job=--name=$1 stop_signal=$4\n"
    "shared=$3/squeue-$(echo \"$SLURM_CONF $SLURM_CONF_SERVER $SLURM_CLUSTERS\" | cksum | tr ' ' "
    "-)\n"
    "ask() { squeue --me --all --noheader --format='%j %i %T' && echo end; }\n"
    "share() {\n"
    "    flock 9 && [ ! -e \"$shared/$name\" ] && { cat \"$shared/list\"; return; }\n"
    "    sleep 0.2\n"
    "    rm -f \"$shared/list\" \"$shared\"/phase-*\n"
    "    ask | tee \"$shared/list\"\n"
    "}\n"
    "list() {\n"
    "    [ -d \"$shared\" ] || mkdir \"$shared\"\n"
    "    if true >>\"$shared/lock\" >\"$shared/$name\"; then share 9>>\"$shared/lock\"; else ask; "
    "fi\n"
    "}\n"
    "gone() {\n"
    "    left=$(list | grep -e \"^$name \" -e '^end$')\n"
    "    case $left in end) return 0 ;; *end) ;; *) left='PENDING or RUNNING' ;; esac\n"
    "    return 1\n"
    "}\n"
    "signal() {\n"
    "    case $left in *PENDING*) scancel $job --state=PENDING ;; esac\n"
    "    [ \"$signalled\" ] && return\n"
    "    case $left in *RUNNING*) scancel $job --state=RUNNING --signal=$stop_signal && "
    "signalled=1 ;; "
    "esac\n"
    "}\n"
    "signalled=\n"
    "gone && exit\n"
    "signal\n"
    "sleep $2 & grace=$!\n"
    "for pause in $5; do\n"
    "    kill -0 $grace || break\n"
    "    sleep $pause\n"
    "    gone && { kill $grace; exit 0; }\n"
    "    signal\n"
    "done\n"
    "wait $grace\n"
    "gone && exit\n"
    "pause=0\n"
    "while :; do\n"
    "    for id in $(echo \"$left\" | sed -n \"s/^$name \\([^ ]*\\).*/\\1/p\"); do\n"
    "        scancel --signal=KILL $id.0\n"
    "    done\n"
    "    scancel $job\n"
    "    sleep $pause\n"
    "    gone && exit\n"
    "    pause=$((pause < 4 ? pause * 2 + 1 : 8))\n"
    "done\n";

/* ---- A queue's arguments ---- */

/* Each word that is split off ends in a NUL. */
typedef struct Words {
    char text[LIMIT_SRUN_ARGUMENTS + 1];
    char *end;
} Words;

/* Quotes and backslashes are the shell's. Nothing is expanded. */
static const char *split(ProtobufCBinaryData typed, Words *words) {
    char quote = '\0', *out = words->end = words->text;
    bool in_word = false;

    if (typed.len > LIMIT_SRUN_ARGUMENTS)
        return "the arguments for srun are longer than 4 KiB";
    if (typed.len > 0 && memchr(typed.data, '\0', typed.len))
        return "the arguments for srun hold a NUL byte";
    for (size_t i = 0; i < typed.len; i++) {
        const char *next = (const char *)typed.data + i;
        if (*next == '\\' && quote != '\'') {
            if (++i == typed.len)
                return "the arguments for srun end in a backslash";
            if (next[1] == '\n')
                continue;
            if (quote && !strchr("\"\\$`", next[1]))
                *out++ = '\\';
            *out++ = next[1];
        } else if (!quote && strchr(BLANKS, *next)) {
            if (in_word)
                *out++ = '\0';
            in_word = false;
            continue;
        } else if (*next == quote) {
            quote = '\0';
        } else if (!quote && (*next == '\'' || *next == '"')) {
            quote = *next;
        } else {
            *out++ = *next;
        }
        in_word = true;
    }
    if (in_word)
        *out++ = '\0';
    words->end = out;
    return quote ? "the arguments for srun have a quote that is not closed" : NULL;
}

static bool begins_with(const char *word, const char *prefix) {
    return strncmp(word, prefix, strlen(prefix)) == 0;
}

/* Flags can share a word with the option that follows them, as in -lJname. */
static bool has_letter(const char *word, char letter) {
    return *word == '-' && word[1 + strspn(word + 1, FLAGS)] == letter;
}

static const char *check_word(const char *word, bool is_first) {
    if ((is_first && *word != '-') || strcmp(word, "--") == 0 || strcmp(word, SEPARATOR) == 0)
        return "the arguments for srun are options only, with no program, `--` or `:`";
    if (has_letter(word, 'J') || begins_with(word, "--job"))
        return "srun's --job-name and --jobid are not for a queue: it stops its jobs by name";
    if (has_letter(word, 'M') || strcmp(word, "--cluster") == 0 ||
        begins_with(word, "--cluster=") || begins_with(word, "--clusters"))
        return "scancel would not see srun's --clusters; set SLURM_CLUSTERS when you add commands";
    if (begins_with(word, "--uid"))
        return "srun's --uid is not for a queue: it finds its jobs among your own";
    if (has_letter(word, 'v') || begins_with(word, "--verb"))
        return "srun refuses --verbose beside the --quiet that keeps its messages out of the log";
    return NULL;
}

const char *slurm_check(ProtobufCBinaryData arguments) {
    Words words;

    const char *cause = split(arguments, &words);
    for (const char *word = words.text; !cause && word < words.end; word += strlen(word) + 1)
        cause = check_word(word, word == words.text);
    return cause;
}

/* ---- A command ---- */

/* A list of words that grows in an arena, within the room that it was given. */
typedef struct Line {
    Arena *arena;
    ProtobufCBinaryData *words;
    size_t count;
    bool failed;
} Line;

static Line line_new(Arena *arena, size_t room) {
    ProtobufCBinaryData *words = arena_alloc(arena, room * sizeof(*words));
    return (Line){.arena = arena, .words = words, .failed = !words};
}

static void line_add(Line *line, ProtobufCBinaryData word) {
    if (!line->failed)
        line->words[line->count++] = word;
}

static void line_copy(Line *line, const char *word) {
    const char *copy = arena_copy(line->arena, word, strlen(word) + 1);
    line->failed |= !copy;
    line_add(line, bytes_of(copy, strlen(word)));
}

static void line_add_shell(Line *line, const char *script) {
    line_copy(line, "/bin/sh");
    line_copy(line, "-c");
    line_copy(line, script);
    line_copy(line, "sh");
}

static bool is_separator(ProtobufCBinaryData word) {
    return word.len == 1 && *word.data == *SEPARATOR;
}

/* A separator cannot be quoted. So each word gets a prefix, which a shell takes off again. */
static void add_command(Line *line, const Pb__Start *start) {
    bool must_hide = false;

    for (size_t i = 0; i < start->n_argv; i++)
        must_hide |= is_separator(start->argv[i]);
    if (must_hide)
        line_add_shell(line, "for word do shift; set -- \"$@\" \"${word#x}\"; done; exec \"$@\"");
    for (size_t i = 0; i < start->n_argv; i++) {
        ProtobufCBinaryData word = start->argv[i];
        uint8_t *hidden = must_hide ? arena_alloc(line->arena, word.len + 1) : NULL;
        line->failed |= must_hide && !hidden;
        if (hidden)
            *hidden = 'x';
        if (hidden && word.len > 0)
            memcpy(hidden + 1, word.data, word.len);
        line_add(line, hidden ? bytes_of(hidden, word.len + 1) : word);
    }
}

/* Has the shell run `script` in the task, with `word` if there is one, and then the command. */
static int run_in_shell(Pb__Start *start, const char *script, const ProtobufCBinaryData *word,
                        Arena *arena) {
    Line line = line_new(arena, 5 + start->n_argv);

    line_add_shell(&line, script);
    if (word)
        line_add(&line, *word);
    for (size_t i = 0; i < start->n_argv; i++)
        line_add(&line, start->argv[i]);
    start->argv = line.words;
    start->n_argv = line.count;
    return line.failed ? -ENOMEM : 0;
}

static void line_add_memory(Line *line, uint64_t bytes) {
    char word[32];

    snprintf(word, sizeof(word), "--mem=%" PRIu64 "M", (bytes - 1) / MIB + 1);
    line_copy(line, word);
}

/* Ours come first, where an option that lacks its value cannot take them for that. */
static int set_argv(Pb__Start *start, const char *name, const Words *words, Arena *arena) {
    static const char *const ours[] = {SLURM_PROGRAM, "--unbuffered", "--quiet", "--job-name"};
    Line line = line_new(arena, 16 + (size_t)(words->end - words->text) + start->n_argv);

    for (size_t i = 0; i < ARRAY_SIZE(ours); i++)
        line_copy(&line, ours[i]);
    line_copy(&line, name);
    for (const char *word = words->text; word < words->end; word += strlen(word) + 1)
        line_copy(&line, word);
    line_copy(&line, "--unbuffered"); /* and such an option takes this, not the "--" */
    if (start->memory)                /* after the queue's, which it overrides */
        line_add_memory(&line, start->memory);
    start->memory = 0;
    line_copy(&line, "--");
    add_command(&line, start);
    start->argv = line.words;
    start->n_argv = line.count;
    return line.failed ? -ENOMEM : 0;
}

/* As one word. They double from 0.2 s to 12.8 s, and together fit in the grace period. */
static void line_add_pauses(Line *line, uint64_t grace_ns) {
    const uint64_t tenth = NS_PER_S / 10, longest = 128;
    AUTO_BUFFER Buffer text = {0};
    uint64_t left = grace_ns / tenth;

    for (uint64_t pause = 0; pause <= left; pause = MIN(MAX(2 * pause, 2), longest)) {
        char word[32];
        int size = snprintf(word, sizeof(word), "%" PRIu64 ".%" PRIu64 " ", pause / 10, pause % 10);
        line->failed |= buffer_append(&text, word, (size_t)size) < 0;
        left -= pause;
    }
    line->failed |= buffer_append(&text, "", 1) < 0;
    if (!line->failed)
        line_copy(line, buffer_data(&text));
}

static int set_stop_argv(Pb__Start *start, const char *name, const char *state_folder,
                         Arena *arena) {
    uint64_t grace_ns = start->stop_signal ? start->grace_ns : LIMIT_GRACE;
    Line line = line_new(arena, 9);
    char grace[32], signal[16];

    snprintf(grace, sizeof(grace), "%" PRIu64 ".%09" PRIu64, grace_ns / NS_PER_S,
             grace_ns % NS_PER_S);
    snprintf(signal, sizeof(signal), "%u", start->stop_signal ? start->stop_signal : SIGTERM);
    line_add_shell(&line, stop_script);
    line_copy(&line, name);
    line_copy(&line, grace);
    line_copy(&line, state_folder);
    line_copy(&line, signal);
    line_add_pauses(&line, grace_ns);
    start->stop_argv = line.words;
    start->n_stop_argv = line.count;
    return line.failed ? -ENOMEM : 0;
}

static void unset_allocation(Line *line, const Pb__Caller *caller) {
    for (size_t i = 0; i < caller->n_environment; i++) {
        char name[128];
        snprintf(name, sizeof(name), "%.*s", BYTES_ARGS(caller->environment[i]));
        *strchrnul(name, '=') = '\0';
        if (slurm_describes_allocation(name))
            line_copy(line, name);
    }
}

/* Outside an allocation, a variable such as SLURM_NTASKS is the user's own setting. */
static int set_variables(Pb__Start *start, Arena *arena) {
    const Pb__Caller *caller;

    int r = message_unpack(start->caller, &pb__caller__descriptor, arena, &caller);
    if (r < 0)
        return r;
    Line line = line_new(arena, start->n_variables + caller->n_environment + 1);
    for (size_t i = 0; i < start->n_variables; i++)
        line_add(&line, start->variables[i]);
    line_copy(&line, "SLURM_DEBUG"); /* it means --verbose, which srun refuses beside --quiet */
    if (slurm_is_in_allocation(caller))
        unset_allocation(&line, caller);
    start->variables = line.words;
    start->n_variables = line.count;
    return line.failed ? -ENOMEM : 0;
}

static ProtobufCBinaryData variable_of(const Pb__Caller *caller, const char *name) {
    return surroundings_variable(&(Pb__Exec)PB__EXEC__INIT, caller, name);
}

int slurm_keep_in_reach(Pb__Start *start, ProtobufCBinaryData inherited, Arena *arena) {
    static const char *const cluster[] = {"SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_CLUSTERS"};
    ProtobufCBinaryData variables[ARRAY_SIZE(cluster) + 1];
    const Pb__Caller *own, *caller;
    Pb__Exec kept = PB__EXEC__INIT;

    int r = message_unpack(start->caller, &pb__caller__descriptor, arena, &own);
    if (r == 0)
        r = message_unpack(inherited, &pb__caller__descriptor, arena, &caller);
    if (r != 0)
        return r;
    kept.env = variables;
    for (size_t i = 0; i < ARRAY_SIZE(cluster); i++) {
        ProtobufCBinaryData value = variable_of(caller, cluster[i]);
        if (value.data && !variable_of(own, cluster[i]).data)
            variables[kept.n_env++] = surroundings_assignment(cluster[i], value, arena);
    }

    ProtobufCBinaryData path = variable_of(own, "PATH"), callers = variable_of(caller, "PATH");
    if (path.data && callers.data && !bytes_equal(path, callers)) {
        variables[kept.n_env++] = surroundings_assignment("PATH", callers, arena);
        r = run_in_shell(start, "PATH=$1; shift; exec \"$@\"", &path, arena);
    }
    Pb__Caller changed = surroundings_apply(&kept, own, arena);
    start->caller = message_pack(&changed.base, arena);
    return arena->failed ? -ENOMEM : r;
}

/* The name's random part sets it apart from those of other state folders, here or elsewhere. */
int slurm_wrap(Pb__Start *start, ProtobufCBinaryData arguments, const char *state_folder,
               Arena *arena) {
    uint64_t unique;
    char name[64];
    Words words;

    if (split(arguments, &words))
        return -EINVAL;
    if (getrandom(&unique, sizeof(unique), 0) < 0)
        return -errno;
    snprintf(name, sizeof(name), "phase-%" PRIu64 ".%" PRIu32 "-%016" PRIx64, start->attempt->job,
             start->attempt->number, unique);
    int r = 0;
    if (start->merge) /* in the task, since srun carries each stream by itself */
        r = run_in_shell(start, "exec \"$@\" 2>&1", NULL, arena);
    if (r == 0)
        r = set_argv(start, name, &words, arena);
    if (r == 0)
        r = set_stop_argv(start, name, state_folder, arena);
    if (r == 0)
        r = set_variables(start, arena);
    return r;
}
