#include "kinds/capture.h"

static void keep(Capture *capture, LogChunk chunk) {
    Buffer *buffer = chunk.stream == LOG_STDOUT ? &capture->out : &capture->errors;
    size_t size = MIN(chunk.size, LIMIT_KEPT_DATA - buffer_size(buffer));
    capture->cut |= buffer_append(buffer, chunk.bytes, size) < 0 || size < chunk.size;
}

static size_t read_log(Work *work) {
    Capture *capture = CONTAINER_OF(work, Capture, work);
    LogReader reader;
    LogChunk chunk;
    int r;

    log_reader_init(&reader, capture->log);
    while ((r = log_read(&reader, &chunk)) > 0 && chunk.stream != LOG_GAP)
        keep(capture, chunk);
    log_reader_close(&reader);
    capture->cut |= r != 0;
    return capture->backlog = capture->out.capacity + capture->errors.capacity;
}

static void on_read(Task *task) {
    Capture *capture = CONTAINER_OF(task, Capture, work.done);
    capture->reading = false;
    capture->done(capture);
    job_drop(capture->job);
}

void capture_start(Capture *capture, Job *job, LogName log, void (*done)(Capture *capture)) {
    *capture = (Capture){
        .work = {.run = read_log, .done.run = on_read},
        .job = job,
        .log = log,
        .done = done,
        .reading = true,
    };
    job_hold(job);
    pool_submit(&job_runtime(job)->pool, &job_scope(job)->files, &capture->work);
}

void capture_report(const Capture *capture, Pb__Event *event) {
    event->has_data_case = PB__EVENT__HAS_DATA_DATA;
    event->data = bytes_of(buffer_data(&capture->out), buffer_size(&capture->out));
    event->stderr = bytes_of(buffer_data(&capture->errors), buffer_size(&capture->errors));
    event->cut = capture->cut;
}

void capture_release(Capture *capture) {
    if (capture->backlog > 0)
        pool_deliver(&job_runtime(capture->job)->pool, &job_scope(capture->job)->files,
                     capture->backlog);
    buffer_free(&capture->out);
    buffer_free(&capture->errors);
}
