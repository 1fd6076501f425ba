/* The live schedules and services, and the queues, as a jobs file. */
#include <inttypes.h>

#include "common/map.h"
#include "lib/jobs_file/read.h"
#include "lib/jobs_file/writer.h"
#include "lib/options/dump.h"
#include "lib/stored/steps.h"
#include "proto/surroundings.h"

/* A job that has not ended. Others may wait for it, whether or not it is exported. */
typedef struct LiveJob {
    uint64_t id;
    const char *name;
    Pb__Exec *exec;                /* NULL unless it is exported */
    ProtobufCBinaryData directory; /* its caller's */
    char *zone;
} LiveJob;

typedef struct Export {
    Steps steps;
    Arena arena;
    Map jobs;
    Writer writer;
    FILE *out; /* from the first queue on */
    char *text;
    size_t size;
    int error;
} Export;

/* ---- Jobs ---- */

static ProtobufCBinaryData name_of_variable(ProtobufCBinaryData variable) {
    return bytes_of(variable.data, strcspn((const char *)variable.data, "="));
}

static bool fit_in_map(const ProtobufCBinaryData variables[], size_t count) {
    for (size_t i = 0; i < count; i++) {
        ProtobufCBinaryData name = name_of_variable(variables[i]);
        if (name.len == variables[i].len)
            return false;
        for (size_t earlier = 0; earlier < i; earlier++)
            if (bytes_equal(name, name_of_variable(variables[earlier])))
                return false;
    }
    return true;
}

static void write_variables(Writer *writer, const ProtobufCBinaryData variables[], size_t count) {
    write_map_begin(writer, "env");
    for (size_t i = 0; i < count; i++) {
        ProtobufCBinaryData name = name_of_variable(variables[i]);
        write_bytes(writer, name, false);
        write_bytes(writer, bytes_of(name.data + name.len + 1, variables[i].len - name.len - 1),
                    true);
    }
    write_map_end(writer);
}

static void write_option(const Option *option, const ProtobufCBinaryData values[], size_t count,
                         void *context) {
    Writer *writer = context;

    if (strcmp(option->shown.name, "env") == 0 && fit_in_map(values, count)) {
        write_variables(writer, values, count);
        return;
    }
    write_word(writer, option->shown.name);
    if (count == 0)
        write_word(writer, "true");
    else if (count > 1 || (option->shown.flags & PHASE_OPTION_LIST &&
                           !(option->shown.flags & PHASE_OPTION_TRIGGER)))
        write_list(writer, values, count);
    else
        write_bytes(writer, values[0], false);
}

static void write_command(Writer *writer, const Pb__Exec *exec) {
    const ProtobufCBinaryData *argv = exec->argv;
    bool for_shell = exec->n_argv == 4 && bytes_equal(argv[1], bytes_of_string("-c")) &&
                     argv[2].len > 0 && bytes_equal(argv[3], bytes_of_string("sh"));

    write_word(writer, "run");
    if (!for_shell) {
        write_list(writer, argv, exec->n_argv);
        return;
    }
    write_bytes(writer, argv[2], true);
    if (!bytes_equal(argv[0], bytes_of_string(DEFAULT_SHELL))) {
        write_word(writer, "shell");
        write_bytes(writer, argv[0], true);
    }
}

/* Ids become names. A job that has ended holds nothing back any more. */
static void name_dependencies(const Export *export, char **ids, size_t *count) {
    size_t kept = 0;

    for (size_t i = 0; i < *count; i++) {
        const LiveJob *job = map_find_id(&export->jobs, strtoull(ids[i], NULL, 10));
        if (job)
            ids[kept++] = *job->name ? (char *)job->name : ids[i];
    }
    *count = kept;
}

static void make_absolute(ProtobufCBinaryData *path, const LiveJob *job, Arena *arena) {
    char absolute[2 * PATH_MAX];

    if (path->len == 0 || path->data[0] == '/')
        return;
    snprintf(absolute, sizeof(absolute), "%.*s/%.*s", BYTES_ARGS(job->directory),
             BYTES_ARGS(*path));
    *path = bytes_copy(arena, bytes_of_string(absolute));
}

static void write_out_paths(Pb__Job *trigger, const LiveJob *job, Arena *arena) {
    if (trigger->kind_case == PB__JOB__KIND_WATCH) {
        make_absolute(&trigger->watch->path, job, arena);
        for (size_t i = 0; i < trigger->watch->n_paths; i++)
            make_absolute(&trigger->watch->paths[i], job, arena);
    }
    if (trigger->kind_case == PB__JOB__KIND_CONNECT && trigger->connect->address.len > 0 &&
        strchr((const char *)trigger->connect->address.data, '/'))
        make_absolute(&trigger->connect->address, job, arena);
}

/* Its paths and times must mean the same without the caller that it had. */
static int write_out_caller(const LiveJob *job, Arena *arena) {
    Pb__Exec *exec = job->exec;
    ProtobufCBinaryData frame = exec->trigger;
    Pb__Caller caller = PB__CALLER__INIT;
    AUTO_BUFFER Buffer changed = {0};
    Pb__Job *trigger;

    caller.directory = job->directory;
    if (!surroundings_need_home(exec))
        exec->chdir = surroundings_directory(exec, &caller, arena);
    if (frame.len == 0)
        return 0;
    int r = frames_next(&frame, &pb__job__descriptor, arena, &trigger);
    if (r < 0)
        return r;

    if (trigger->kind_case == PB__JOB__KIND_TIMER &&
        trigger->timer->when_case == PB__TIMER__WHEN_CRON)
        trigger->timer->tz = job->zone;
    write_out_paths(trigger, job, arena);
    r = frame_put(&changed, &trigger->base);
    exec->trigger = bytes_copy(arena, bytes_of_buffer(&changed));
    return r;
}

static void write_job(void *item, void *context) {
    const LiveJob *job = item;
    Export *export = context;
    Pb__Exec *exec = job->exec;

    if (!exec || exec->put || export->error) /* a jobs file has only commands */
        return;
    exec->name = "";
    exec->replace = exec->clean_env = false;
    name_dependencies(export, exec->after, &exec->n_after);
    name_dependencies(export, exec->after_any, &exec->n_after_any);

    write_map_begin(&export->writer, job->name);
    write_command(&export->writer, exec);
    export->error = write_out_caller(job, &export->arena);
    if (!export->error)
        export->error = options_dump_command(exec, &export->arena, write_option, &export->writer);
    if (exec->stdin.len > 0) {
        write_word(&export->writer, "stdin");
        write_bytes(&export->writer, exec->stdin, true);
    }
    write_map_end(&export->writer);
}

static int keep_job(Export *export, const Pb__Record *record) {
    bool lasts =
        strcmp(record->kind, "schedule") == 0 || record->restart != PB__RESTART__RESTART_NO;
    LiveJob job = {.id = record->id, .name = record->name};
    Arena *arena = &export->arena;
    char made_up[32];

    if (lasts && !record->attached && record->definition.len > 0) {
        int r = message_unpack(record->definition, &pb__exec__descriptor, arena, &job.exec);
        if (r < 0)
            return r;
        job.zone = arena_copy_string(arena, record->tz);
        job.directory = bytes_copy(arena, record->directory);
        snprintf(made_up, sizeof(made_up), "job-%" PRIu64, job.id);
        if (!*job.name)
            job.name = made_up;
    }
    job.name = arena_copy_string(arena, record->schedule ? "" : job.name);
    LiveJob *kept = arena_copy(arena, &job, sizeof(job));
    return arena->failed ? -ENOMEM : map_replace(&export->jobs, kept);
}

/* ---- Queues ---- */

static void write_setting(Writer *writer, const char *key, ProtobufCBinaryData value) {
    write_word(writer, key);
    write_bytes(writer, value, false);
}

/* A pause is a state, and no setting. */
static void write_queue(phase_t *phase, const phase_event *event, void *context) {
    const Pb__QueueStatus *queue = event->details;
    Export *export = context;
    Writer *writer = &export->writer;
    char text[96];

    write_map_begin(writer, queue->name);
    if (*queue->assign) {
        write_setting(writer, "assign", bytes_of_string(queue->assign));
    } else if (!queue->default_limit) {
        snprintf(text, sizeof(text), "%" PRIu32, queue->limit);
        write_setting(writer, "limit", bytes_of_string(text));
    }
    if (queue->concurrency > 0) {
        snprintf(text, sizeof(text), "%" PRIu32, queue->concurrency);
        write_setting(writer, "concurrency", bytes_of_string(text));
    }
    if (queue->rate > 0) {
        ProtobufCBinaryData period = options_dump_duration(queue->period_ns, &export->arena);
        snprintf(text, sizeof(text), "%" PRIu32 "/%.*s", queue->rate, BYTES_ARGS(period));
        write_setting(writer, "rate", bytes_of_string(text));
    }
    if (queue->slurm)
        write_setting(writer, "slurm", queue->srun_arguments);
    if (queue->on_failure.len > 0)
        write_setting(writer, "on-failure", queue->on_failure);
    write_map_end(writer);
}

/* ---- The steps: the jobs are listed, and then the queues ---- */

static void fail_export(phase_t *phase, Export *export) {
    Fault fault;

    fault_system(&fault, -export->error, "cannot export the jobs");
    callbacks_fail(phase, export->steps.job, &fault);
}

static void mention_if_left_out(void *item, void *out) {
    const LiveJob *job = item;

    if (job->exec && job->exec->put)
        fprintf(out, "# Left out: job %" PRIu64 " puts messages, which a jobs file cannot say.\n",
                job->id);
}

static void close_output(Export *export) {
    int r = writer_close(&export->writer);

    map_each(&export->jobs, mention_if_left_out, export->out);
    if (fclose(export->out) != 0 || r < 0 || export->arena.failed)
        export->error = -ENOMEM;
    export->out = NULL;
}

static void finish_export(phase_t *phase, const phase_event *last, void *context) {
    phase_event event = callbacks_event(phase, PHASE_OK);
    Export *export = context;

    write_map_end(&export->writer);
    write_map_begin(&export->writer, "jobs");
    map_each(&export->jobs, write_job, export);
    write_map_end(&export->writer);
    close_output(export);
    if (export->error) {
        fail_export(phase, export);
        return;
    }

    char *text = export->text; /* the state is freed before the callback */
    export->text = NULL;
    event.data = text;
    event.size = export->size;
    callbacks_fire(phase, export->steps.job, event);
    free(text);
}

static void hear_jobs(phase_t *phase, Job *job, const Pb__Event *sent, phase_event event) {
    Export *export = job->state;

    if (event.status != PHASE_OK) {
        callbacks_run(phase, job, &event);
        return;
    }
    for (size_t i = 0; i < sent->n_records && !export->error; i++)
        export->error = keep_job(export, sent->records[i]);
    if (!event.last)
        return;

    steps_begin(job);
    export->out = export->error ? NULL : open_memstream(&export->text, &export->size);
    if (!export->out) {
        export->error = export->error ? export->error : -ENOMEM;
        fail_export(phase, export);
        return;
    }
    writer_open(&export->writer, export->out);
    write_map_begin(&export->writer, "queues");
    phase_id queues = phase_queue(phase, NULL, write_queue, export);
    phase_finally(phase, steps_add(phase, &export->steps, queues), finish_export);
}

static void release_export(phase_t *phase, Job *job) {
    Export *export = job->state;

    steps_release(phase, job);
    if (export->out)
        close_output(export);
    free(export->text);
    map_clear(&export->jobs, NULL);
    arena_free(&export->arena);
}

phase_id phase_export(phase_t *phase, phase_callback *then, void *context) {
    static const Handler handler = {.hear = hear_jobs, .release = release_export};
    static const Pb__State live[] = {PB__STATE__STATE_WAITING, PB__STATE__STATE_QUEUED,
                                     PB__STATE__STATE_RUNNING};
    Pb__Listing listing = PB__LISTING__INIT;

    listing.states = (Pb__State *)live;
    listing.n_states = ARRAY_SIZE(live);
    listing.definitions = true;
    Job *job = job_start(phase, PB__JOB__KIND_LIST_JOBS, &listing.base, then, context);
    Export *export = job_handle(phase, job, &handler, sizeof(*export));
    if (!export)
        return 0;
    export->steps.job = job;
    export->jobs = MAP_BY_ID;
    return job->id;
}
