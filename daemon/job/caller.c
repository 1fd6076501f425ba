#include "job/caller.h"

#include <fnmatch.h>
#include <sys/stat.h>

#include "common/macros.h"
#include "job/scope.h"
#include "proto/limits.h"

_Static_assert(LIMIT_PATH < PATH_MAX, "a path and its NUL must fit");

Caller *caller_new(Arena *arena, const Pb__Caller *spec) {
    Caller *caller = arena_alloc(arena, sizeof(*caller));
    if (!caller)
        return NULL;
    *caller = (Caller){.references = 1, .arena = *arena, .spec = spec};
    *arena = (Arena){0};
    return caller;
}

void caller_charge(Caller *caller, Scope *scope) {
    if (scope_charge(scope, caller->arena.size))
        caller->payer = scope;
}

Caller *caller_hold(Caller *caller) {
    if (caller)
        caller->references++;
    return caller;
}

void caller_drop(Caller *caller) {
    if (caller && --caller->references == 0) {
        Arena arena = caller->arena; /* the caller itself lies in it */
        if (caller->payer)
            scope_refund(caller->payer, arena.size);
        arena_free(&arena);
    }
}

mode_t caller_file_mode(const Caller *caller) {
    return DEFFILEMODE & ~(caller ? caller->spec->umask : 077);
}

static bool names_own_process(const char *path) {
    static const char *const own[] = {"/dev/stdin", "/dev/stdout", "/dev/stderr",      "/dev/tty",
                                      "/dev/fd",    "/proc/self",  "/proc/thread-self"};
    if (strncmp(path, "/dev/", 5) != 0 && strncmp(path, "/proc/", 6) != 0)
        return false;
    for (size_t i = 0; i < ARRAY_SIZE(own); i++)
        if (fnmatch(own[i], path, FNM_LEADING_DIR) == 0)
            return true;
    return false;
}

const char *caller_check_path(const Caller *caller, ProtobufCBinaryData path) {
    if (path.len == 0)
        return "the path is missing or empty";
    if (memchr(path.data, '\0', path.len))
        return "the path contains a NUL byte";

    size_t length = path.len;
    if (path.data[0] != '/') {
        if (!caller || caller->spec->directory.len == 0 || caller->spec->directory.data[0] != '/')
            return "the path is relative, and the client has no working directory";
        length += caller->spec->directory.len + 1;
    }
    if (length > LIMIT_PATH)
        return "the path is longer than 4095 bytes";

    char absolute[PATH_MAX];
    caller_resolve(caller, path, absolute);
    if (names_own_process(absolute))
        return "the path would name the daemon's own descriptors or process, not the client's";
    return NULL;
}

void caller_resolve(const Caller *caller, ProtobufCBinaryData path, char ret[static PATH_MAX]) {
    char *end = ret;
    if (path.data[0] != '/') {
        end = mempcpy(end, caller->spec->directory.data, caller->spec->directory.len);
        if (end[-1] != '/')
            *end++ = '/';
    }
    *(char *)mempcpy(end, path.data, path.len) = '\0';
}
