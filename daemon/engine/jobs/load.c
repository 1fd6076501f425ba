#include "engine/jobs/load.h"

#include "engine/jobs/rows.h"
#include "proto/reference.h"

#define PAGE_IDS 8192
#define PAGE_BYTES (4 * MIB)

static int open_and_hold(StoredJob *job, StoredJob **ret, Fault *fault) {
    int r = job->type->members ? job->type->members->open(job, fault) : 0;
    if (r == 0)
        *ret = stored_hold(job);
    return r;
}

/* ---- Scans ---- */

StoredJob *scan_next(Scan *scan) {
    AUTO_DROP StoredJob *previous = scan->job; /* the next one may share its spec */
    const Value *columns = scan->query.columns;

    scan->job = NULL;
    scan->has_more = scan->ids >= PAGE_IDS || scan->bytes >= PAGE_BYTES;
    if (scan->has_more || scan->error || !query_next(&scan->query))
        return NULL;

    StoredJob *known = stored_find(scan->engine, columns[COLUMN_ID].integer);
    if (known)
        scan->error = open_and_hold(known, &scan->job, scan->fault);
    else
        scan->error = row_read(scan->engine, columns, &scan->job, scan->fault);
    if (scan->job) {
        scan->ids += scan->job->span;
        scan->bytes += columns[COLUMN_INPUT].bytes.len + scan->job->spec->packed.len;
    }
    return scan->job;
}

int scan_end(Scan *scan) {
    stored_drop(scan->job);
    int r = query_end(&scan->query, 0, scan->fault);
    return r < 0 ? r : scan->error;
}

/* ---- Single jobs ---- */

static int take_first(Scan scan, StoredJob **ret) {
    if (scan_next(&scan))
        *ret = stored_hold(scan.job);
    return scan_end(&scan);
}

static void forget_unless_it_exists(StoredJob **job, uint64_t id) {
    if (*job && !member_exists(*job, id)) {
        stored_drop(*job);
        *job = NULL;
    }
}

int stored_get(Engine *engine, uint64_t id, StoredJob **ret, Fault *fault) {
    StoredJob *known = stored_find(engine, id);
    int r;

    *ret = NULL;
    if (known)
        r = open_and_hold(known, ret, fault);
    else
        r = take_first(SCAN(engine, fault, SQL_JOB_BY_ID, INTEGER(id)), ret);
    forget_unless_it_exists(ret, id);
    return r;
}

static int get_named(Engine *engine, const char *name, StoredJob **ret, Fault *fault) {
    StoredJob *known = stored_find_named(engine, name);
    int r;

    *ret = NULL;
    if (known)
        r = open_and_hold(known, ret, fault);
    else
        r = take_first(SCAN(engine, fault, SQL_JOB_BY_NAME, TEXT(name)), ret);
    if (*ret)
        forget_unless_it_exists(ret, (*ret)->id);
    return r;
}

int stored_require(Engine *engine, const char *reference, StoredJob **ret, uint64_t *ret_id,
                   Fault *fault) {
    uint64_t id = reference_id(reference);

    int r = id ? stored_get(engine, id, ret, fault) : get_named(engine, reference, ret, fault);
    if (r < 0)
        return r;
    if (*ret) {
        *ret_id = id ? id : (*ret)->id;
        return 0;
    }
    if (id)
        fault_set(fault, ENOENT, "there is no job %s%s", reference,
                  id <= engine->last_id ? ": it was removed, or has expired" : "");
    else
        fault_set(fault, ENOENT, "there is no job named \"%s\"", reference);
    return -ENOENT;
}
