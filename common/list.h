/*
 * A circular, intrusive list. Unlike those of <sys/queue.h>, an entry can leave without knowing
 * which list it is on, and cancelling a job depends on that.
 */
#pragma once

#include <stdbool.h>

#include "common/macros.h"

/* Both the head and an entry. An entry that is on no list points to itself. */
typedef struct List {
    struct List *next, *prev;
} List;

#define LIST_INIT(name) \
    { &(name), &(name) }

/* The body may remove `item`, but no other entry. */
// NOLINTBEGIN(bugprone-macro-parentheses): a type takes none
#define LIST_EACH(Type, item, head, member)                                    \
    for (Type * item, *item##_next = CONTAINER_OF((head)->next, Type, member); \
         (item) = item##_next,                                                 \
                      list_link_at(item, offsetof(Type, member)) != (head) &&  \
                          (item##_next = CONTAINER_OF((item)->member.next, Type, member), true);)
// NOLINTEND(bugprone-macro-parentheses)

/* Removes the first entry and gives the object that holds it, or NULL. */
#define LIST_POP(head, Type, member) ((Type *)list_pop_object(head, offsetof(Type, member)))

static inline void list_init(List *list) {
    list->next = list->prev = list;
}

static inline bool list_empty(const List *list) {
    return list->next == list;
}

static inline bool list_linked(const List *entry) {
    return entry->next != entry;
}

static inline void list_append(List *list, List *entry) {
    List *tail = list->prev;
    entry->next = list;
    entry->prev = tail;
    tail->next = entry;
    list->prev = entry;
}

static inline void list_prepend(List *list, List *entry) {
    list_append(list->next, entry);
}

static inline void list_remove(List *entry) {
    List *next = entry->next, *prev = entry->prev;
    prev->next = next;
    next->prev = prev;
    list_init(entry);
}

/* Moves all of `from` to the end of `list`. */
static inline void list_splice(List *list, List *from) {
    if (list_empty(from))
        return;
    from->next->prev = list->prev;
    list->prev->next = from->next;
    from->prev->next = list;
    list->prev = from->prev;
    list_init(from);
}

static inline List *list_link_at(void *object, size_t offset) {
    return (List *)((char *)object + offset);
}

static inline void *list_pop_object(List *list, size_t offset) {
    List *first = list->next;
    if (first == list)
        return NULL;
    list->next = first->next;
    list->next->prev = list;
    list_init(first);
    return (char *)first - offset;
}
