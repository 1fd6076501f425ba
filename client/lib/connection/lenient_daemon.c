#include "lib/connection/lenient_daemon.h"

#include "proto/frame.h"

/* The numbers of the fields that it knows. It checks their enum values itself. */
static const struct {
    const char *message;
    uint32_t first, last;
} known[] = {
    {"Request", 1, 6},    {"Request", 10, 10},   {"Hello", 1, 2},
    {"Caller", 1, 4},     {"Job", 1, 3},         {"Job", 10, 17},
    {"Job", 20, 21},      {"Job", 24, 24},       {"Job", 30, 36},
    {"Job", 40, 40},      {"Job", 100, 106},     {"Job", 110, 111},
    {"Job", 113, 113},    {"Job", 116, 116},     {"Job", 120, 125},
    {"Job", 130, 132},    {"Job", 140, 140},     {"Timer", 1, 6},
    {"Timer", 100, 100},  {"Read", 1, 3},        {"Write", 1, 4},
    {"Stat", 1, 1},       {"Cancel", 1, 1},      {"Cancel", 100, 101},
    {"Connect", 1, 3},    {"Connect", 100, 100}, {"Listen", 1, 2},
    {"Listen", 100, 100}, {"Watch", 1, 5},       {"Frame", 1, 1},
    {"Pid", 1, 1},        {"Signal", 1, 2},      {"On", 1, 2},
    {"Emit", 1, 2},       {"Emit", 100, 100},    {"Exec", 1, 12},
    {"Exec", 100, 110},   {"Accept", 1, 2},      {"Steer", 1, 5},
    {"Ready", 1, 4},      {"Await", 1, 3},       {"Manage", 1, 2},
    {"Listing", 1, 6},    {"QueueChange", 1, 6}, {"QueueChange", 20, 21},
    {"Detach", 1, 3},     {"History", 1, 2},     {"Put", 1, 9},
    {"Work", 1, 6},       {"Settle", 1, 7},      {"Submit", 1, 3},
    {"Renew", 1, 4},
};

static bool is_known(const ProtobufCMessageDescriptor *type, uint32_t field) {
    for (size_t i = 0; i < ARRAY_SIZE(known); i++)
        if (field >= known[i].first && field <= known[i].last &&
            strcmp(known[i].message, type->short_name) == 0)
            return true;
    return false;
}

// NOLINTBEGIN(misc-no-recursion): the schema bounds the depth
static int check_message(const ProtobufCMessage *message, Fault *fault) {
    const ProtobufCMessageDescriptor *type = message->descriptor;
    int r = 0;

    for (unsigned i = 0; i < type->n_fields && r == 0; i++) {
        const ProtobufCFieldDescriptor *field = &type->fields[i];
        const void *values;
        size_t count = field_values(message, field, &values);

        if (count > 0 && !is_known(type, field->id))
            return fault_set(fault, EOPNOTSUPP,
                             "%s.%s is unknown to the daemon; " RESTART_THE_DAEMON,
                             type->short_name, field->name);
        for (size_t j = 0; field->type == PROTOBUF_C_TYPE_MESSAGE && j < count && r == 0; j++)
            r = check_message(((const ProtobufCMessage *const *)values)[j], fault);
    }
    return r;
}
// NOLINTEND(misc-no-recursion)

static int check_steps(ProtobufCBinaryData frames, Fault *fault) {
    int r = 0;

    while (frames.len > 0 && r == 0) {
        Arena arena = {0};
        const Pb__Job *step;
        r = frames_next(&frames, &pb__job__descriptor, &arena, &step);
        if (r == 0)
            r = check_message(&step->base, fault);
        else
            fault_system(fault, -r, "cannot check the plan");
        arena_free(&arena);
    }
    return r;
}

/* Triggers need no look: a command's Caller is already more than that daemon knows. */
int lenient_daemon_check(const Pb__Request *request, Fault *fault) {
    int r = check_message(&request->base, fault);

    if (r == 0 && request->body_case == PB__REQUEST__BODY_JOB &&
        request->job->kind_case == PB__JOB__KIND_DETACH)
        r = check_steps(request->job->detach->steps, fault);
    return r;
}
