/*
 * The store's two files, beneath SQLite.
 *
 * SQLite's own lock belongs to the process, so a job that opened and closed store.db would drop it.
 * Ours covers the same bytes and belongs to one descriptor. SQLite also finds its write-ahead log
 * by name, and would delete another daemon's. Here it reaches only the files that it opened.
 */
#pragma once

#include "common/fault.h"

#define VFS_NAME "phased"
#define STORE_FILE "store.db"

/* Locks the store, if there is one yet. -EBUSY if another program keeps it open for too long. */
int vfs_open(Fault *fault);

/* After SQLite's connection is closed. */
void vfs_close(void);

/* Makes and locks the store, unless we have it already. */
int vfs_create(Fault *fault);

/* -ESTALE if the folder or a file of the store is no longer ours. Any thread may call it. */
int vfs_verify(Fault *fault);

/* Whether other content was copied into either file. Then nothing more may be written. */
bool vfs_is_overwritten(void);
