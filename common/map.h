/*
 * An ordered map, on tsearch(3). It holds pointers to items, and each item begins with its key:
 * a uint64_t for MAP_BY_ID, a `const char *` for MAP_BY_NAME, or whatever `compare` takes.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef struct Map {
    int (*compare)(const void *left, const void *right);
    void *root;
    size_t count;
} Map;

int map_compare_ids(const void *left, const void *right);
int map_compare_names(const void *left, const void *right);

#define MAP_BY_ID ((Map){.compare = map_compare_ids})
#define MAP_BY_NAME ((Map){.compare = map_compare_names})

/* The item that equals `key`, or NULL. */
void *map_find(const Map *map, const void *key);

static inline void *map_find_id(const Map *map, uint64_t id) {
    return map_find(map, &id);
}

static inline void *map_find_name(const Map *map, const char *name) {
    return map_find(map, &name);
}

/* No item in the map may equal it. 0 or -ENOMEM. */
int map_add(Map *map, void *item);

/* Takes the place of an equal item, which cannot fail, or else is added. 0 or -ENOMEM. */
int map_replace(Map *map, void *item);

/* It must be in the map. */
void map_remove(Map *map, const void *item);

/* Visits the items in order. `visit` must not add or remove any. */
void map_each(const Map *map, void (*visit)(void *item, void *context), void *context);

/* Empties the map, and passes each item to `release` unless that is NULL. */
void map_clear(Map *map, void (*release)(void *item));
