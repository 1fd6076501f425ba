/*
 * What was answered to each put that had a token, so that it can be sent again. A token is stored
 * in its put's transaction.
 */
#pragma once

#include "engine/core.h"

void tokens_init(Engine *engine);

/* `*ret_job` is the first message of the put that had this token, or 0. */
int tokens_find(Engine *engine, const Call *put, uint64_t *ret_job, Fault *fault);

/* For a put that waits for the next commit. 0 or -ENOMEM. */
int tokens_add(Engine *engine, Call *put);

void tokens_write(Engine *engine);

/* Their calls are about to be answered. */
void tokens_forget_unsaved(Engine *engine);
