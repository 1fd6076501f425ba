/*
 * Where a daemon lives, by one rule for both sides.
 *
 * The state folder identifies it, and it always listens there. So a client finds it whatever else
 * is in its environment, and a client with another state folder never does.
 */
#pragma once

#include <limits.h>
#include <stdbool.h>

#include "common/fault.h"
#include "common/socket.h"

/* Begins the variable by which the keeper knows the processes of one attempt. */
#define RUN_MARKER "PHASE_RUN="

typedef struct Places {
    char state[PATH_MAX];
    char state_socket[PATH_MAX];
    char public_socket[PATH_MAX]; /* $PHASE_SOCKET, or the one under $XDG_RUNTIME_DIR, or empty */
    bool state_was_named, socket_was_named;
} Places;

/* All paths are absolute. Nothing is created. */
int places_find(Places *places, Fault *fault);

/* Where the user's manager and the system's would hold a socket for it. False if nowhere. */
bool places_user_unit(const Places *places, char ret[static PATH_MAX]);
bool places_system_unit(const Places *places, char ret[static PATH_MAX]);

/* The socket that a client connects to. */
static inline const char *places_socket(const Places *places) {
    return places->socket_was_named ? places->public_socket : places->state_socket;
}
