/* Walking folders, without following the links in them. Errors are negative errno values. */
#pragma once

#include <sys/types.h>

/* Makes the folders that lead to `path`, as far as that can be done. It allocates nothing. */
void folder_make_parents(const char *path, mode_t mode);

/* Returns a descriptor. */
int folder_open(int parent, const char *name);

/* Visits each entry, up to the first for which `visit` does not return 0, and returns that. */
typedef int FolderVisitor(int folder, const char *name, void *context);
int folder_each(int parent, const char *name, FolderVisitor *visit, void *context);

/*
 * Makes the folder `name` in `to` as it is in `from`, but private, or empty if it is not there.
 * `copy` makes each regular file.
 */
typedef int FileCopier(int from, int to, const char *name);
int folder_mirror(int from, int to, const char *name, FileCopier *copy);

/* With all that is in it, as far as that can be done. */
void folder_remove(int parent, const char *name);
