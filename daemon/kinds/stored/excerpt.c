#include "kinds/stored/excerpt.h"

static void keep(Excerpt *excerpt, LogChunk chunk) {
    Buffer *buffer = chunk.stream == LOG_STDOUT ? &excerpt->out : &excerpt->errors;
    size_t size = MIN(chunk.size, LIMIT_KEPT_DATA - buffer_size(buffer));
    excerpt->cut |= buffer_append(buffer, chunk.bytes, size) < 0 || size < chunk.size;
}

static size_t read_log(Work *work) {
    Excerpt *excerpt = CONTAINER_OF(work, Excerpt, work);
    LogChunk chunk;
    int r;

    LogReader *reader = malloc(sizeof(*reader)); /* a pool thread's stack is small */
    if (!reader) {
        excerpt->cut = true;
        return 0;
    }
    log_reader_init(reader, excerpt->log);
    while ((r = log_read(reader, &chunk)) > 0 && chunk.stream != LOG_GAP)
        keep(excerpt, chunk);
    log_reader_close(reader);
    free(reader);
    excerpt->cut |= r != 0;
    return excerpt->backlog = excerpt->out.capacity + excerpt->errors.capacity;
}

static void on_read(Task *task) {
    Excerpt *excerpt = CONTAINER_OF(task, Excerpt, work.done);
    excerpt->reading = false;
    excerpt->done(excerpt);
    job_drop(excerpt->job);
}

void excerpt_start(Excerpt *excerpt, Job *job, LogName log, void (*done)(Excerpt *excerpt)) {
    *excerpt = (Excerpt){
        .work = {.run = read_log, .done.run = on_read},
        .job = job,
        .log = log,
        .done = done,
        .reading = true,
    };
    job_hold(job);
    pool_submit(&job_runtime(job)->pool, &job_scope(job)->files, &excerpt->work);
}

void excerpt_report(const Excerpt *excerpt, Pb__Event *event) {
    event->has_data_case = PB__EVENT__HAS_DATA_DATA;
    event->data = bytes_of(buffer_data(&excerpt->out), buffer_size(&excerpt->out));
    event->stderr = bytes_of(buffer_data(&excerpt->errors), buffer_size(&excerpt->errors));
    event->cut = excerpt->cut;
}

void excerpt_release(Excerpt *excerpt) {
    if (excerpt->backlog > 0)
        pool_deliver(&job_runtime(excerpt->job)->pool, &job_scope(excerpt->job)->files,
                     excerpt->backlog);
    buffer_free(&excerpt->out);
    buffer_free(&excerpt->errors);
}
