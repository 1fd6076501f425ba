/*
 * The state folder that this daemon has locked. Its files are reached through a descriptor, so they
 * are never those of another folder that has taken its name. Any thread may call these.
 */
#pragma once

#include "common/fault.h"

/* Once, before there are threads. It copies neither. */
int state_folder_set(int fd, const char *name);

int state_folder_fd(void);

/* The path by which users know it, for messages. */
const char *state_folder_name(void);

/* A path that leads to it from this process, wherever it is moved. */
const char *state_folder_path(void);

/* -ESTALE if its name no longer leads to it. */
int state_folder_verify(Fault *fault);
