/* What a hook reads on its standard input, and what a mail says. */
#pragma once

#include "common/calendar/zone.h"
#include "engine/core.h"
#include "proto/schema.h"

static inline EnumName state_name(Pb__State state) {
    return enum_name(&pb__state__descriptor, (int)state);
}

/* The end of the last attempt's log, or a message's result. 0 or -ENOMEM. */
int report_read_output(const Pb__Record *record, Buffer *ret);

typedef struct Report {
    const Pb__Record *record;
    ProtobufCBinaryData output;
    Zone zone;
    bool restarts; /* it is a service, and only its attempt has ended */
} Report;

/* Check `arena->failed`. */
ProtobufCBinaryData report_for_hook(const Report *report, Arena *arena);
ProtobufCBinaryData report_for_mail(const Report *report, Arena *arena);
