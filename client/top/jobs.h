/* The stored jobs that are on view, in order of id. */
#pragma once

#include <sys/types.h>

#include "proto/frame.h"
#include "proto/limits.h"

#define STRIP_RUNS 20U

typedef enum Section {
    SECTION_QUEUES,
    SECTION_RUNNING,
    SECTION_FAILING, /* services between a crash and their next attempt */
    SECTION_SCHEDULES,
    SECTION_WAITING,
    SECTION_FAILED,
    SECTION_ENDED,
    SECTION_COUNT
} Section;

/* Of a running command's tree. */
typedef struct Usage {
    pid_t leader;
    uint64_t sampled_at, cpu_ns, memory;
    bool has_percent; /* that takes two samples */
    unsigned percent;
} Usage;

/* How a schedule's latest runs stand, oldest first. */
typedef struct Strip {
    Pb__State states[STRIP_RUNS];
    size_t count;
    uint64_t listing;   /* that they came from */
    bool wanted, asked; /* it is on the screen; it is up to date, or soon will be */
} Strip;

typedef struct Job {
    uint64_t id;
    Pb__Record *record; /* NULL while only its id is known */
    char *command;
    uint64_t read_at;
    bool stale;  /* its record must be read again */
    bool listed; /* by the listing that is under way */
    Usage usage;
    Strip strip;
} Job;

/* Adding or dropping a job moves the others. */
typedef struct Jobs {
    Job *all;
    size_t count;
} Jobs;

Job *jobs_find(const Jobs *jobs, uint64_t id);
Job *jobs_find_or_add(Jobs *jobs, uint64_t id);
void jobs_drop(Jobs *jobs, Job *job);
void jobs_free(Jobs *jobs);

/* Takes a record from pb__record__unpack(). */
Job *jobs_store(Jobs *jobs, Pb__Record *record);

/* Drops the oldest jobs of a section until `most` are left, but never `spared`. */
void jobs_trim(Jobs *jobs, Section section, size_t most, uint64_t spared);

Section section_for(Pb__State state, const char *kind, bool is_failing);
Section job_section(const Job *job);

/* Whether its id, name, queue, state or command holds the text, in any letter case. */
bool record_matches(const Pb__Record *record, const char *command, const char *filter);
