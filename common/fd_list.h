/*
 * Descriptors that travel with a Buffer over a Unix stream socket.
 *
 * An FdList holds the descriptors of one message. It is sent with that message's first byte, and
 * the kernel never joins two in one read. So the receiver knows where each list begins and ends,
 * and one that is damaged or unclaimed cannot pass for the next.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "common/buffer.h"
#include "proto/limits.h"

typedef struct FdList {
    struct FdList *next;
    uint64_t position; /* in the stream: its message's start, or the end of the read that got it */
    int error;         /* why it came empty: EMFILE, ETOOMANYREFS, or the receiver's own reason */
    unsigned count;
    int fds[LIMIT_DESCRIPTORS]; /* close-on-exec; one that was taken is -1 */
} FdList;

/* The descriptor lists of one direction of a stream, in order. All zeros is an empty queue. */
typedef struct FdLists {
    FdList *first, *last;
    uint64_t moved; /* bytes sent or received so far */
} FdLists;

/* Holds copies of the descriptors. NULL with errno set. */
FdList *fd_list_new(const int *fds, unsigned count);

/* Closes its descriptors, and notes why. */
void fd_list_spoil(FdList *fd_list, int error);
void fd_list_free(FdList *fd_list);

void fd_lists_push(FdLists *fd_lists, FdList *fd_list);
FdList *fd_lists_pop(FdLists *fd_lists); /* NULL if there is none */
void fd_lists_clear(FdLists *fd_lists);

/* Takes over the descriptor list, which goes with the message that is added to `out` next. */
void fd_lists_attach(FdLists *fd_lists, const Buffer *out, FdList *fd_list);

/* Sends once, and consumes what was sent. 0 or a negative errno. */
int fd_lists_send(FdLists *fd_lists, Buffer *out, int socket, int flags);

/*
 * Receives once, up to `most` bytes, for which `in` has room. Returns their number or a negative
 * errno. Handle the complete messages before the next call: lists that pile up are -ETOOMANYREFS.
 */
ssize_t fd_lists_receive(FdLists *fd_lists, Buffer *in, size_t most, int socket, int flags);

/* Whether all the bytes that came with a list have been consumed, and it is still here. */
static inline bool fd_lists_unclaimed(const FdLists *fd_lists, const Buffer *in) {
    return fd_lists->first && fd_lists->first->position <= fd_lists->moved - buffer_size(in);
}
