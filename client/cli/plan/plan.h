/*
 * A plan's tree of jobs, flattened into the steps of one submission. Only its form is checked
 * here: whether the jobs make sense is for the daemon to say.
 */
#pragma once

#include "cli/plan/document.h"
#include "proto/frame.h"

typedef struct Step {
    struct Step *next;
    Place list, place; /* such as jobs[0].then, and jobs[0].then[2] */
    Pb__Job job;
} Step;

typedef struct Plan {
    Step *first, *last; /* each parent comes before its children */
    uint32_t count;
    Pb__Drain drain;
} Plan;

/* The plan lives in the document, where an error goes too. */
int plan_read(Plan *plan, Document *document);

/* The place of a step, counted from 1. NULL if there is no such step. */
const Place *plan_place(const Plan *plan, uint32_t number);
