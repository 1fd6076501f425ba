#include "engine/commands/assignment.h"

#include <ctype.h>

#include "common/utf8.h"

typedef struct Assignment {
    uint64_t job;
    char text[]; /* NAME=a,b */
} Assignment;

/* ---- Lists ---- */

static const char *values_of(const char *assign) {
    return strchr(assign, '=') + 1;
}

/* Takes the first off the list. Its `data` is NULL at the end. */
static ProtobufCBinaryData next_value(const char **list) {
    const char *start = *list;

    if (!start)
        return bytes_of(NULL, 0);
    size_t size = strcspn(start, ",");
    *list = start[size] ? start + size + 1 : NULL;
    while (size > 0 && isspace((unsigned char)start[size - 1]))
        size--;
    for (; size > 0 && isspace((unsigned char)*start); size--)
        start++;
    return bytes_of(start, size);
}

static bool has_value(const char *list, ProtobufCBinaryData wanted) {
    for (ProtobufCBinaryData value; (value = next_value(&list)).data;)
        if (bytes_equal(value, wanted))
            return true;
    return false;
}

uint32_t assign_count(const char *assign) {
    const char *list = values_of(assign);
    uint32_t count = 0;

    while (next_value(&list).data)
        count++;
    return count;
}

const char *assign_check(const char *assign) {
    size_t name = 0;

    while (isalnum((unsigned char)assign[name]) || assign[name] == '_')
        name++;
    if (name == 0 || isdigit((unsigned char)*assign) || assign[name] != '=')
        return "`assign` is a variable's name and its values, as in CUDA_VISIBLE_DEVICES=0,1";
    if (strlen(assign) > LIMIT_ASSIGN_TEXT || assign_count(assign) > LIMIT_ASSIGN_VALUES)
        return "`assign` is beyond the limit of 256 values, or of 16 KiB";
    if (!utf8_valid(assign, strlen(assign)))
        return "`assign` is not UTF-8";

    const char *list = values_of(assign);
    for (ProtobufCBinaryData value; (value = next_value(&list)).data;) {
        if (value.len == 0)
            return "a value of `assign` is empty";
        if (has_value(list, value))
            return "`assign` has a value twice, so two jobs would share it";
    }
    return NULL;
}

/* ---- Who holds what ---- */

typedef struct Search {
    const JobQueue *queue;
    ProtobufCBinaryData value;
    bool is_held;
} Search;

static void check_holder(void *item, void *context) {
    const Assignment *assignment = item;
    Search *search = context;
    const char *assign = (const char *)search->queue->settings.assign.data;
    size_t name = (size_t)(values_of(assign) - assign);

    if (strncmp(assignment->text, assign, name) == 0 &&
        has_value(assignment->text + name, search->value))
        search->is_held = true;
}

/* Queues that assign the same variable share its values. Returns how many it found. */
static uint32_t find_free(JobQueue *queue, uint32_t wanted, char *ret_text) {
    const char *assign = (const char *)queue->settings.assign.data, *list = values_of(assign);
    char *end = mempcpy(ret_text, assign, (size_t)(list - assign));
    uint32_t found = 0;

    for (ProtobufCBinaryData value; found < wanted && (value = next_value(&list)).data;) {
        Search search = {.queue = queue, .value = value};
        map_each(&queue->engine->assignments, check_holder, &search);
        if (search.is_held)
            continue;
        if (found++ > 0)
            *end++ = ',';
        end = mempcpy(end, value.data, value.len);
    }
    *end = '\0';
    return found;
}

bool assignment_is_possible(JobQueue *queue, uint32_t slots) {
    char text[LIMIT_ASSIGN_TEXT + 1];
    return find_free(queue, slots, text) == slots;
}

int assignment_restore(Engine *engine, uint64_t job, ProtobufCBinaryData text) {
    Assignment *assignment = calloc(1, sizeof(*assignment) + text.len + 1);
    if (!assignment)
        return -ENOMEM;

    assignment->job = job;
    memcpy(assignment->text, text.data, text.len);
    int r = map_add(&engine->assignments, assignment);
    if (r < 0)
        free(assignment);
    return r;
}

int assignment_make(JobQueue *queue, uint64_t job, uint32_t slots) {
    char text[LIMIT_ASSIGN_TEXT + 1];
    uint32_t found = find_free(queue, slots, text);

    assert(found == slots);
    return assignment_restore(queue->engine, job, bytes_of_string(text));
}

ProtobufCBinaryData assignment_of(Engine *engine, uint64_t job) {
    const Assignment *assignment = map_find_id(&engine->assignments, job);
    return bytes_of_string(assignment ? assignment->text : "");
}

void assignment_release(Engine *engine, uint64_t job) {
    Assignment *assignment = map_find_id(&engine->assignments, job);

    if (!assignment)
        return;
    map_remove(&engine->assignments, assignment);
    free(assignment);
    LIST_EACH(JobQueue, queue, &engine->queues, link)
        if (queue_assigns(queue))
            queue_mark_runnable(queue);
}
