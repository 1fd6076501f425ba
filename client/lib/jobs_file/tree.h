/* YAML text as a tree. Every scalar is text: what it means is up to its key. */
#pragma once

#include "common/fault.h"
#include "proto/frame.h"
#include "proto/limits.h"

#define NO_BREAK_SPACE "\xc2\xa0"
#define BINARY_TAG "tag:yaml.org,2002:binary"

typedef enum NodeType {
    NODE_TEXT,
    NODE_LIST,
    NODE_MAP,
} NodeType;

typedef struct Node Node;

/* In a list it has no key. */
typedef struct Entry {
    const Node *key, *value;
} Entry;

struct Node {
    NodeType type;
    size_t line;
    const char *text; /* followed by a NUL; empty in a list and a map */
    size_t size;
    bool plain;     /* not quoted, so it may be null or a boolean */
    Entry *entries; /* in the file's order */
    Entry *by_key;
    size_t count;
};

#define ENTRY_EACH(entry, node)                  \
    for (const Entry *(entry) = (node)->entries; \
         (entry) && (entry) < (node)->entries + (node)->count; (entry)++)

typedef struct Tree {
    const char *name; /* for messages */
    const Node *root;
    Arena arena;
    Fault fault;
} Tree;

/* 0, or a negative errno value with the cause and the line in `fault`. The caller frees `arena`. */
int tree_parse(Tree *tree, ProtobufCBinaryData text);
int tree_refuse(Tree *tree, size_t line, const char *format, ...) PRINTF(3);
int tree_out_of_memory(Tree *tree);

/* NULL if there is no such key, or no such map. */
const Node *node_find(const Node *map, const char *key);

/* What a word means to YAML where it is not quoted. */
bool word_is_null(const char *word);
bool word_is_true(const char *word);
bool word_is_false(const char *word);
