/*
 * A list of patterns for the entries of a watched tree. They read much as a .gitignore's lines do.
 *
 * Compiling leaves only rules of two plain forms: a glob for a name, or a glob for an absolute path
 * without symlinks. All that concerns spelling, such as braces, "./" and "..", ends there.
 */
#pragma once

#include "common/buffer.h"
#include "proto/frame.h"

/* All zeros is an empty list. */
typedef struct Patterns {
    Buffer rules; /* records */
} Patterns;

/* Of the last pattern that matches. */
typedef enum Match {
    MATCH_NONE,
    MATCH_PLAIN,
    MATCH_NEGATED, /* it begins with "!" */
} Match;

/* NULL, or the cause for refusing one. */
const char *pattern_check(ProtobufCBinaryData text);

/*
 * Adds a checked pattern. A path counts from `root`, and also as the client would have a shell read
 * it in `directory`, which may be empty. It looks up paths, and so may block. 0 or -ENOMEM.
 */
int patterns_add(Patterns *patterns, ProtobufCBinaryData text, const char *root,
                 ProtobufCBinaryData directory);

/*
 * `path` is absolute, and has no symlink before its last name. A pattern also matches by each
 * directory on the way that has its name after the first `above` bytes.
 */
Match patterns_match(const Patterns *patterns, const char *path, size_t above);

/* Drops each "." and each slash that is doubled or comes last, from an absolute path. */
void tidy_path(char *path);

void patterns_free(Patterns *patterns);
