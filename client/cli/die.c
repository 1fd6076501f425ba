#include "cli/die.h"

#include <errno.h>
#include <stdarg.h>
#include <string.h>

#include "cli/output/text.h"

VPRINTF(1)
static void complain_with(const char *format, va_list arguments) {
    char message[4096];
    vsnprintf(message, sizeof(message), format, arguments);
    fflush(stdout);
    fputs("phasectl: ", stderr);
    text_print(stderr, message, strlen(message), TEXT_WHOLE);
    fputc('\n', stderr);
}

void complain(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    complain_with(format, arguments);
    va_end(arguments);
}

void die(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    complain_with(format, arguments);
    va_end(arguments);
    exit(EXIT_TROUBLE);
}

void *must(void *memory) {
    if (!memory)
        die("out of memory");
    return memory;
}

void must_flush(void) {
    if (fflush(stdout) != 0 || ferror(stdout))
        die("cannot write to standard output: %s", strerror(errno));
}
