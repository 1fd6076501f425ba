#include "top/jobs.h"

#include "cli/die.h"
#include "cli/output/record.h"
#include "common/clock.h"
#include "proto/reference.h"
#include "proto/schema.h"

static size_t place_of(const Jobs *jobs, uint64_t id) {
    size_t low = 0, high = jobs->count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (jobs->all[middle].id < id)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

Job *jobs_find(const Jobs *jobs, uint64_t id) {
    size_t place = place_of(jobs, id);
    return place < jobs->count && jobs->all[place].id == id ? &jobs->all[place] : NULL;
}

Job *jobs_find_or_add(Jobs *jobs, uint64_t id) {
    Job *job = jobs_find(jobs, id);
    if (job)
        return job;

    size_t place = place_of(jobs, id);
    jobs->all = must(reallocarray(jobs->all, jobs->count + 1, sizeof(Job)));
    job = &jobs->all[place];
    memmove(job + 1, job, (jobs->count++ - place) * sizeof(Job));
    *job = (Job){.id = id};
    return job;
}

static void forget_record(Job *job) {
    if (job->record)
        pb__record__free_unpacked(job->record, NULL);
    free(job->command);
}

void jobs_drop(Jobs *jobs, Job *job) {
    forget_record(job);
    jobs->count--;
    memmove(job, job + 1, (jobs->count - (size_t)(job - jobs->all)) * sizeof(Job));
}

void jobs_free(Jobs *jobs) {
    for (size_t i = 0; i < jobs->count; i++)
        forget_record(&jobs->all[i]);
    free(jobs->all);
}

Job *jobs_store(Jobs *jobs, Pb__Record *record) {
    Job *job = jobs_find_or_add(jobs, record->id);
    const Pb__Record *old = job->record;

    if (old && (old->runs != record->runs || old->state != record->state ||
                old->ended_at != record->ended_at))
        job->strip.asked = false;
    forget_record(job);
    job->record = record;
    job->command = record_command(record);
    job->read_at = clock_now();
    job->listed = true;
    return job;
}

void jobs_trim(Jobs *jobs, Section section, size_t most, uint64_t spared) {
    size_t kept = 0;

    for (size_t i = jobs->count; i-- > 0;) {
        Job *job = &jobs->all[i];
        if (job->record && job_section(job) == section && ++kept > most && job->id != spared)
            jobs_drop(jobs, job);
    }
}

Section section_for(Pb__State state, const char *kind, bool is_failing) {
    if (state_is_failure(state))
        return SECTION_FAILED;
    if (state >= PB__STATE__STATE_OK)
        return SECTION_ENDED;
    if (strcmp(kind, "schedule") == 0)
        return SECTION_SCHEDULES;
    if (state == PB__STATE__STATE_RUNNING)
        return SECTION_RUNNING;
    return is_failing ? SECTION_FAILING : SECTION_WAITING;
}

Section job_section(const Job *job) {
    return section_for(job->record->state, job->record->kind, job->record->failing);
}

bool record_matches(const Pb__Record *record, const char *command, const char *filter) {
    return !*filter || strcasestr(record->name, filter) || strcasestr(record->queue, filter) ||
           strcasestr(command, filter) || strstr(reference_of(record->id).text, filter) ||
           strcasestr(enum_name(&pb__state__descriptor, (int)record->state).text, filter);
}
