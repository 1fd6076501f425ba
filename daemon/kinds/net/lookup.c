#include "kinds/net/lookup.h"

#include <netdb.h>

/* getaddrinfo(3) cannot be interrupted, so a lookup may outlive its job. */
struct Lookup {
    List in_waiting;
    Work work;
    Strand strand;
    Pool *pool;
    Job *job; /* NULL once cancelled */
    Lookup **handle;
    LookupDone *done;
    Address address;
    Endpoints endpoints;
    int result;
};

/* A name server that does not answer must leave threads for everyone's files. */
_Static_assert(LIMIT_LOOKUPS < POOL_THREADS, "lookups would take every thread");
static List waiting = LIST_INIT(waiting);
static unsigned on_pool;

static void submit_waiting(void) {
    for (Lookup *next;
         on_pool < LIMIT_LOOKUPS && (next = LIST_POP(&waiting, Lookup, in_waiting));) {
        on_pool++;
        pool_submit(next->pool, &next->strand, &next->work);
    }
}

static void leave_pool(Lookup *lookup) {
    free(lookup);
    on_pool--;
    submit_waiting();
}

static size_t resolve(Work *work) {
    Lookup *lookup = CONTAINER_OF(work, Lookup, work);
    lookup->result = address_resolve(&lookup->address, 0, &lookup->endpoints);
    return 0;
}

static Job *detach_from_job(Lookup *lookup) {
    Job *job = lookup->job;
    scope_refund(job_scope(job), sizeof(*lookup));
    *lookup->handle = NULL;
    lookup->job = NULL;
    return job;
}

static void on_resolved(Task *task) {
    Lookup *lookup = CONTAINER_OF(task, Lookup, work.done);
    Fault fault;

    if (lookup->job && lookup->result == 0) {
        lookup->done(detach_from_job(lookup), &lookup->endpoints, NULL);
    } else if (lookup->job) {
        fault_set(&fault, lookup->result == EAI_AGAIN ? EAGAIN : ENXIO, "cannot resolve %s: %s",
                  lookup->address.host, gai_strerror(lookup->result));
        lookup->done(detach_from_job(lookup), NULL, &fault);
    }
    leave_pool(lookup);
}

void lookup_start(Lookup **handle, Job *job, const Address *address, LookupDone *done) {
    Endpoints endpoints;

    if (address_resolve(address, AI_NUMERICHOST, &endpoints) == 0) {
        done(job, &endpoints, NULL);
        return;
    }

    Lookup *lookup = *handle = scope_alloc(job_scope(job), sizeof(*lookup));
    if (!lookup)
        return;
    *lookup = (Lookup){
        .work = {.run = resolve, .done.run = on_resolved},
        .pool = &job_runtime(job)->pool,
        .job = job,
        .handle = handle,
        .done = done,
        .address = *address,
    };
    strand_init(&lookup->strand, 0);
    list_append(&waiting, &lookup->in_waiting);
    submit_waiting();
}

void lookup_cancel(Lookup **handle) {
    Lookup *lookup = *handle;

    if (!lookup)
        return;
    detach_from_job(lookup);
    if (list_linked(&lookup->in_waiting)) {
        list_remove(&lookup->in_waiting);
        free(lookup);
    } else if (pool_cancel(lookup->pool, &lookup->work)) {
        leave_pool(lookup);
    }
}
