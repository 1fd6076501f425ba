#include "common/map.h"

#include <assert.h>
#include <errno.h>
#include <search.h>
#include <stdbool.h>
#include <string.h>

int map_compare_ids(const void *left, const void *right) {
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

int map_compare_names(const void *left, const void *right) {
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

void *map_find(const Map *map, const void *key) {
    void **found = tfind(key, &map->root, map->compare);
    return found ? *found : NULL;
}

int map_add(Map *map, void *item) {
    void **place = tsearch(item, &map->root, map->compare);
    if (!place)
        return -ENOMEM;
    assert(*place == item);
    map->count++;
    return 0;
}

int map_replace(Map *map, void *item) {
    void **place = tfind(item, &map->root, map->compare);
    if (!place)
        return map_add(map, item);
    *place = item;
    return 0;
}

void map_remove(Map *map, const void *item) {
    bool was_there = tdelete(item, &map->root, map->compare) != NULL;

    assert(was_there);
    map->count--;
}

typedef struct Visitor {
    void (*visit)(void *item, void *context);
    void *context;
} Visitor;

static void visit_node(const void *node, VISIT pass, void *argument) {
    const Visitor *visitor = argument;

    if (pass == postorder || pass == leaf)
        visitor->visit(*(void *const *)node, visitor->context);
}

void map_each(const Map *map, void (*visit)(void *item, void *context), void *context) {
    twalk_r(map->root, visit_node, &(Visitor){visit, context});
}

static void keep(void *item) {
}

void map_clear(Map *map, void (*release)(void *item)) {
    tdestroy(map->root, release ? release : keep);
    *map = (Map){.compare = map->compare};
}
