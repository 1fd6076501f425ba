/* The state folder: private to its user, and locked by the one daemon that lives in it. */
#pragma once

#include "proto/places.h"

/*
 * Makes the folders and returns the descriptor that holds the lock. It waits for a daemon that is
 * starting or stopping, and gives -EALREADY if one answers. With `take_over`, one that systemd
 * does not manage is asked to stop.
 */
int home_claim(const Places *places, bool take_over, Fault *fault);
