/*
 * Descriptors that travel with a Buffer over a Unix stream socket.
 *
 * A parcel is the descriptors of one message. It is sent with that message's first byte, and the
 * kernel never joins two in one read. So the receiver knows where each parcel begins and ends, and
 * one that is damaged or unclaimed cannot pass for the next.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "proto/base/buffer.h"
#include "proto/limits.h"

typedef struct Parcel {
    struct Parcel *next;
    uint64_t position; /* in the stream: its message's start, or the end of the read that got it */
    int error;         /* why it came empty: EMFILE, ETOOMANYREFS, or the receiver's own reason */
    unsigned count;
    int fds[LIMIT_DESCRIPTORS]; /* close-on-exec; one that was taken is -1 */
} Parcel;

/* The parcels of one direction of a stream, in order. All zeros is an empty queue. */
typedef struct Parcels {
    Parcel *first, *last;
    uint64_t moved; /* bytes sent or received so far */
} Parcels;

/* Holds copies of the descriptors. NULL with errno set. */
Parcel *parcel_new(const int *fds, unsigned count);

/* Closes its descriptors, and notes why. */
void parcel_spoil(Parcel *parcel, int error);
void parcel_free(Parcel *parcel);

void parcels_push(Parcels *parcels, Parcel *parcel);
Parcel *parcels_pop(Parcels *parcels); /* NULL if there is none */
void parcels_clear(Parcels *parcels);

/* Takes over the parcel, which goes with the message that is added to `out` next. */
void parcels_attach(Parcels *parcels, const Buffer *out, Parcel *parcel);

/* Sends once, and consumes what was sent. 0 or a negative errno. */
int parcels_send(Parcels *parcels, Buffer *out, int socket, int flags);

/*
 * Receives once, up to `most` bytes, for which `in` has room. Returns their number or a negative
 * errno. Handle the complete messages before the next call: parcels that pile up are -ETOOMANYREFS.
 */
ssize_t parcels_receive(Parcels *parcels, Buffer *in, size_t most, int socket, int flags);

/* Whether all the bytes that came with a parcel have been consumed, and it is still here. */
static inline bool parcels_unclaimed(const Parcels *parcels, const Buffer *in) {
    return parcels->first && parcels->first->position <= parcels->moved - buffer_size(in);
}
