/*
 * The file `host` names the machine that uses the state folder. Hosts that share a home folder
 * share no sockets or processes, and often no locks, so only this keeps a second one out.
 */
#pragma once

#include "common/fault.h"

#define HOST_FILE "host"

/* -EREMOTE if the folder is another host's. `locked` says whether we have got its lock. */
int host_check(int folder, const char *folder_name, bool locked, Fault *fault);

/* Checks, and then puts our name there. */
int host_claim(Fault *fault);

/* -ESTALE if the file is no longer the one that we made. */
int host_verify(Fault *fault);

/* Frees the folder for any host. Only for when no command is running. */
void host_release(void);
