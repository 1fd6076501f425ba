/*
 * Puts the place in a jobs file before a cause that the options' table or the daemon has given.
 * A subject is a job or a queue. The message goes into the tree's fault.
 */
#pragma once

#include "lib/jobs_file/tree.h"

int blame_line(Tree *tree, size_t line, const Entry *subject, const char *cause);

/* Finds the line from the cause. */
int blame_subject(Tree *tree, const Entry *subject, const char *cause);

/* The daemon numbers the jobs from 1, and then the queues. */
void blame_step(Tree *tree, uint32_t step, const char *cause);
