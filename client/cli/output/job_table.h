/* Stored jobs as a table on standard output. */
#pragma once

#include <phase.h>

#include "cli/output/table.h"
#include "proto/frame.h"

/* It starts as zeros. */
typedef struct JobTable {
    Table table;
    Buffer page; /* records */
    Arena arena;
    bool has_headings;
} JobTable;

/* For a listing, with a JobTable as its context. */
phase_callback job_table_take;
