#include "keeper/wrapper.h"

#include <err.h>
#include <limits.h>

#include "common/base64.h"
#include "common/macros.h"
#include "keeper/keeper.h"
#include "proto/frame.h"
#include "proto/process_settings.h"

#define DELETED " (deleted)"
#define WRAPPER_WORDS 3

/* After an upgrade, that is the program which has taken this one's place. */
static ProtobufCBinaryData own_program(Arena *arena) {
    char path[PATH_MAX];

    ssize_t size = readlink("/proc/self/exe", path, sizeof(path));
    if (size < 0)
        return bytes_of(NULL, 0);
    size_t length = (size_t)size, suffix = strlen(DELETED);
    if (length > suffix && memcmp(path + length - suffix, DELETED, suffix) == 0)
        length -= suffix;
    return bytes_of(arena_copy(arena, path, length), length);
}

static ProtobufCBinaryData encode(const Pb__ProcessSettings *settings, Arena *arena) {
    ProtobufCBinaryData packed = message_pack(&settings->base, arena);
    size_t room = 2 * packed.len + 8;

    char *text = packed.data ? arena_alloc(arena, room) : NULL;
    FILE *out = text ? fmemopen(text, room, "w") : NULL;
    if (!out)
        return bytes_of(NULL, 0);
    base64_print(out, packed.data, packed.len);
    long length = ftell(out);
    return fclose(out) == 0 ? bytes_of(text, (size_t)length) : bytes_of(NULL, 0);
}

int wrapper_add(Pb__Start *start, Arena *arena) {
    const Pb__Caller *caller;

    int r = message_unpack(start->caller, &pb__caller__descriptor, arena, &caller);
    if (r != 0 || !caller->process)
        return r;
    ProtobufCBinaryData *argv = arena_alloc(arena, (WRAPPER_WORDS + start->n_argv) * sizeof(*argv));
    if (!argv)
        return -ENOMEM;
    argv[0] = own_program(arena);
    argv[1] = bytes_of_string(WRAPPER_OPTION);
    argv[2] = encode(caller->process, arena);
    if (!argv[0].data || !argv[2].data)
        return -ENOMEM;
    memcpy(argv + WRAPPER_WORDS, start->argv, start->n_argv * sizeof(*argv));
    start->argv = argv;
    start->n_argv += WRAPPER_WORDS;
    return 0;
}

static int apply_encoded(const char *text) {
    const Pb__ProcessSettings *settings;
    AUTO_ARENA Arena arena = {0};

    uint8_t *packed = arena_alloc(&arena, strlen(text));
    if (!packed)
        return -ENOMEM;
    ssize_t size = base64_decode(text, strlen(text), packed);
    if (size < 0)
        return (int)size;
    int r = message_unpack(bytes_of(packed, (size_t)size), &pb__process_settings__descriptor,
                           &arena, &settings);
    if (r == 0 && process_settings_apply(settings) < 0)
        return -errno;
    return r;
}

int wrapper_main(char **arguments) {
    char **command = arguments + 1;

    int r = apply_encoded(arguments[0]);
    if (r < 0) {
        warnx("cannot give %s its caller's limits: %s", command[0], strerror(-r));
        return EXIT_CANNOT_RUN;
    }
    execvp(command[0], command);
    int status = errno == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
    warn("cannot run %s", command[0]);
    return status;
}
