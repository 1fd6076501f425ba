/* From a command's description back to the options that would give it. */
#pragma once

#include "lib/options/options.h"

/* `values` has one text, or any number for an option that may be repeated, or none for a flag. */
typedef void OptionVisitor(const Option *option, const ProtobufCBinaryData values[], size_t count,
                           void *context);

/* Visits those that are set, in the table's order. 0, -ENOMEM or -EBADMSG. */
int options_dump_command(const Pb__Exec *exec, Arena *arena, OptionVisitor *visit, void *context);

/* "1h30m", with nothing rounded away. It lasts as long as the arena. */
ProtobufCBinaryData options_dump_duration(uint64_t ns, Arena *arena);
