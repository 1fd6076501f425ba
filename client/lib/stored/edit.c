/* Reads a job's definition, changes it, and sends it back: again, if another edit came between. */
#include "lib/stored/edit.h"

#include <inttypes.h>

#include "lib/connection/caller.h"
#include "lib/options/amend.h"
#include "lib/stored/steps.h"
#include "proto/fields.h"
#include "proto/reference.h"

typedef struct Edit {
    Steps steps;
    Arena arena;
    Buffer amendments;
    Buffer argv; /* of ProtobufCBinaryData */
    bool has_stdin;
    ProtobufCBinaryData input;
    char directory[PATH_MAX]; /* at the call */
    uint64_t id;
} Edit;

static void send_change(phase_t *phase, const phase_event *event, void *context);

static phase_id read_definition(phase_t *phase, const char *stored, phase_callback *then,
                                void *context) {
    phase_id id = phase_show(phase, stored, then, context);

    job_set(phase, id, "definitions", &(protobuf_c_boolean){true});
    return id;
}

static void take_answer(phase_t *phase, const phase_event *event, void *context) {
    Edit *edit = context;

    if (event->error == EAGAIN)
        steps_add(phase, &edit->steps,
                  read_definition(phase, reference_of(edit->id).text, send_change, edit));
    else
        callbacks_fire(phase, edit->steps.job, *event);
}

static bool is_relative_path(const Amendment *amendment) {
    const char *text = amendment->text;

    if (!text || !*text || *text == '/')
        return false;
    if (strcmp(amendment->name, "port") == 0)
        return strchr(text, '/') != NULL;
    if (strcmp(amendment->name, "chdir") == 0)
        return strcmp(text, "~") != 0 && strncmp(text, "~/", 2) != 0;
    return strcmp(amendment->name, "watch") == 0;
}

/* The job keeps its own directory, and these paths are meant from the editor's. */
static int anchor_paths(Edit *edit, Fault *fault) {
    Amendment *amendments = buffer_data(&edit->amendments);

    for (size_t i = 0; i < buffer_size(&edit->amendments) / sizeof(*amendments); i++) {
        if (!is_relative_path(&amendments[i]))
            continue;
        if (!*edit->directory)
            return fault_set(fault, ENOENT, "--%s is relative, and the working directory is gone",
                             amendments[i].name);
        size_t size = strlen(edit->directory) + strlen(amendments[i].text) + sizeof("/");
        char *path = arena_alloc(&edit->arena, size);
        if (!path)
            return fault_system(fault, ENOMEM, "cannot take the options");
        snprintf(path, size, "%s/%s", edit->directory, amendments[i].text);
        amendments[i].text = path;
    }
    return 0;
}

static int describe(Edit *edit, const Pb__Record *record, Arena *arena, Pb__Exec **ret,
                    Fault *fault) {
    Pb__Exec *exec;

    if (record->schedule || record->hook_of)
        return fault_set(fault, EINVAL, "job %" PRIu64 " is a %s of job %" PRIu64 "; edit that one",
                         record->id, record->schedule ? "run" : "hook",
                         record->schedule ? record->schedule : record->hook_of);
    if (strcmp(record->kind, "plan") == 0 || strcmp(record->kind, "message") == 0)
        return fault_set(fault, EINVAL,
                         "job %" PRIu64
                         " is a %s, which cannot be edited; cancel it, and make another",
                         record->id, record->kind);
    if (record->definition.len == 0)
        return fault_set(fault, EOPNOTSUPP, RESTART_THE_DAEMON);
    int r = message_unpack(record->definition, &pb__exec__descriptor, arena, &exec);
    if (r < 0)
        return fault_system(fault, -r, "cannot read the job's definition");
    if (anchor_paths(edit, fault) < 0 ||
        options_amend(exec, buffer_data(&edit->amendments),
                      buffer_size(&edit->amendments) / sizeof(Amendment), arena, fault) < 0)
        return -fault->number;
    if (buffer_size(&edit->argv) > 0) {
        exec->argv = buffer_data(&edit->argv);
        exec->n_argv = buffer_size(&edit->argv) / sizeof(*exec->argv);
    }
    if (edit->has_stdin)
        exec->stdin = edit->input;
    *ret = exec;
    return 0;
}

static void change(phase_t *phase, Edit *edit, const Pb__Record *record) {
    AUTO_ARENA Arena scratch = {0};
    Pb__Edit request = PB__EDIT__INIT;
    Pb__Exec *exec = NULL;
    Fault fault;

    if (describe(edit, record, &scratch, &exec, &fault) != 0) {
        callbacks_fail(phase, edit->steps.job, &fault);
        return;
    }
    /* The request may be sent after this job has ended, so it needs a copy of its own. */
    ProtobufCBinaryData packed = message_pack(&exec->base, &scratch);
    if (scratch.failed ||
        message_unpack(packed, &pb__exec__descriptor, &phase->outbox.arena, &request.exec) < 0)
        phase->outbox.out_of_memory = true;
    job_inherit(phase, CALLER_DIRECTORY | CALLER_ENVIRONMENT); /* only to check it by */
    request.job = edit->id = record->id;
    request.revision = record->revision;
    phase_id id = job_start_effect(phase, PB__JOB__KIND_EDIT, &request.base, take_answer, edit);
    phase_catch(phase, steps_add(phase, &edit->steps, id), take_answer);
}

static void send_change(phase_t *phase, const phase_event *event, void *context) {
    change(phase, context, event->details);
}

static void hear(phase_t *phase, Job *job, const Pb__Event *sent, phase_event event) {
    if (event.status != PHASE_OK || job->cancelled) {
        callbacks_run(phase, job, &event);
        return;
    }
    steps_begin(job);
    change(phase, job->state, sent->records[0]);
}

static void release(phase_t *phase, Job *job) {
    Edit *edit = job->state;

    steps_release(phase, job);
    buffer_free(&edit->amendments);
    buffer_free(&edit->argv);
    arena_free(&edit->arena);
}

static const Handler handler = {.hear = hear, .release = release};

/* It must not go ahead without a part of what it was given. */
static int keep(phase_t *phase, Edit *edit, Buffer *list, const void *item, size_t size) {
    if (buffer_append(list, item, size) == 0 && !edit->arena.failed)
        return 0;
    phase->outbox.out_of_memory = true;
    return -ENOMEM;
}

phase_id phase_edit(phase_t *phase, const char *stored, const char *const argv[],
                    phase_callback *then, void *context) {
    phase_id id = read_definition(phase, stored, then, context);
    Job *job = id ? table_find(&phase->table, id) : NULL;

    Edit *edit = job_handle(phase, job, &handler, sizeof(*edit));
    if (!edit)
        return id;
    edit->steps.job = job;
    if (caller_directory(edit->directory).len == 0)
        *edit->directory = '\0';
    for (const char *const *word = argv; word && *word; word++) {
        ProtobufCBinaryData copy = bytes_copy(&edit->arena, bytes_of_string(*word));
        keep(phase, edit, &edit->argv, &copy, sizeof(copy));
    }
    return id;
}

bool edit_is(phase_t *phase, phase_id id) {
    const Job *job = handle_error(phase) ? NULL : table_find(&phase->table, id);
    return job && job->handler == &handler;
}

static int find_unsent(phase_t *phase, phase_id id, Edit **ret) {
    Pb__Job *spec;

    *ret = table_find(&phase->table, id)->state;
    return job_unsent(phase, id, &spec);
}

int edit_set_option(phase_t *phase, phase_id id, const char *name, const char *text) {
    Edit *edit;

    int r = find_unsent(phase, id, &edit);
    if (r != 0)
        return r;
    Amendment amendment = {arena_copy_string(&edit->arena, name ? name : ""),
                           text ? arena_copy_string(&edit->arena, text) : NULL};
    return keep(phase, edit, &edit->amendments, &amendment, sizeof(amendment));
}

int edit_set_stdin(phase_t *phase, phase_id id, const void *data, size_t size) {
    Edit *edit;

    int r = find_unsent(phase, id, &edit);
    if (r != 0)
        return r;
    edit->has_stdin = true;
    edit->input = bytes_copy(&edit->arena, bytes_of(data, MIN(size, LIMIT_STDIN + 1)));
    phase->outbox.out_of_memory |= edit->arena.failed;
    return edit->arena.failed ? -ENOMEM : 0;
}
