#include "common/fault.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "common/utf8.h"

enum {
    REASON_ROOM = 64 /* a long path must not push the reason out */
};

VPRINTF(3)
static void format_message(Fault *fault, int number, const char *format, va_list arguments) {
    char message[sizeof(fault->message) - REASON_ROOM]; /* an argument may be the old message */
    vsnprintf(message, sizeof(message), format, arguments);
    utf8_mend(message);
    memcpy(fault->message, message, strlen(message) + 1);
    fault->number = number;
}

int fault_set(Fault *fault, int number, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    format_message(fault, number, format, arguments);
    va_end(arguments);
    return -number;
}

int fault_system(Fault *fault, int number, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    format_message(fault, number, format, arguments);
    va_end(arguments);
    snprintf(strchr(fault->message, '\0'), REASON_ROOM, ": %s", strerrordesc_np(number));
    return -number;
}
