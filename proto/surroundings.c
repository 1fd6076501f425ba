#include "proto/surroundings.h"

#include <stdio.h>

#include "common/macros.h"
#include "proto/frame.h"

/* ---- Variables ---- */

static ProtobufCBinaryData name_of(ProtobufCBinaryData variable) {
    const uint8_t *equals = variable.len ? memchr(variable.data, '=', variable.len) : NULL;
    return equals ? bytes_of(variable.data, (size_t)(equals - variable.data)) : variable;
}

/* The value of the last one with that name. */
static ProtobufCBinaryData look_up(const ProtobufCBinaryData *variables, size_t count,
                                   ProtobufCBinaryData name) {
    while (count-- > 0) {
        ProtobufCBinaryData variable = variables[count];
        if (variable.len > name.len && variable.data[name.len] == '=' &&
            bytes_equal(bytes_of(variable.data, name.len), name))
            return bytes_of(variable.data + name.len + 1, variable.len - name.len - 1);
    }
    return bytes_of(NULL, 0);
}

static bool is_inherited(const Pb__Exec *exec, ProtobufCBinaryData name) {
    static const char *const kept[] = {"HOME", "USER", "LOGNAME"};

    if (!exec->clean_env)
        return true;
    for (size_t i = 0; i < ARRAY_SIZE(kept); i++)
        if (bytes_equal(name, bytes_of_string(kept[i])))
            return true;
    return false;
}

ProtobufCBinaryData surroundings_variable(const Pb__Exec *exec, const Pb__Caller *caller,
                                          const char *name) {
    ProtobufCBinaryData value = look_up(exec->env, exec->n_env, bytes_of_string(name));

    if (value.data)
        return value;
    if (is_inherited(exec, bytes_of_string(name)))
        return look_up(caller->environment, caller->n_environment, bytes_of_string(name));
    return strcmp(name, "PATH") == 0 ? bytes_of_string(CLEAN_PATH) : value;
}

ProtobufCBinaryData surroundings_assignment(const char *name, ProtobufCBinaryData value,
                                            Arena *arena) {
    size_t size = strlen(name) + 1 + value.len;

    char *text = arena_alloc(arena, size + 1);
    if (!text)
        return bytes_of_string("");
    snprintf(text, size + 1, "%s=%.*s", name, BYTES_ARGS(value));
    return bytes_of(text, size);
}

/* ---- The directory ---- */

bool surroundings_need_home(const Pb__Exec *exec) {
    ProtobufCBinaryData path = exec->chdir;
    return path.len > 0 && path.data[0] == '~' && (path.len == 1 || path.data[1] == '/');
}

/* Goes from the directory in `text`, where the root is empty, and returns the new length. */
static size_t follow(char *text, size_t length, ProtobufCBinaryData path) {
    if (path.len > 0 && path.data[0] == '/')
        length = 0;
    for (size_t start = 0, end = 0; start < path.len; start = ++end) {
        while (end < path.len && path.data[end] != '/')
            end++;
        ProtobufCBinaryData name = bytes_of(path.data + start, end - start);
        if (bytes_equal(name, bytes_of_string(".."))) {
            const char *slash = memrchr(text, '/', length);
            length = slash ? (size_t)(slash - text) : 0;
        } else if (name.len > 0 && !bytes_equal(name, bytes_of_string("."))) {
            text[length++] = '/';
            memcpy(text + length, name.data, name.len);
            length += name.len;
        }
    }
    return length;
}

ProtobufCBinaryData surroundings_directory(const Pb__Exec *exec, const Pb__Caller *caller,
                                           Arena *arena) {
    ProtobufCBinaryData home = bytes_of(NULL, 0), path = exec->chdir;

    if (surroundings_need_home(exec))
        home = surroundings_variable(exec, caller, "HOME");
    char *text = arena_alloc(arena, caller->directory.len + home.len + path.len + sizeof("///"));
    if (!text)
        return bytes_of_string("");

    while (home.len > 0 && path.len > 0 && (path.data == exec->chdir.data || *path.data == '/'))
        path = bytes_of(path.data + 1, path.len - 1);
    size_t length = follow(text, 0, caller->directory);
    length = follow(text, length, home);
    length = follow(text, length, path);
    if (length == 0)
        text[length++] = '/';
    text[length] = '\0';
    return bytes_of(text, length);
}

/* ---- Both ---- */

static void add_unless_set(Pb__Caller *to, ProtobufCBinaryData variable,
                           const ProtobufCBinaryData *later, size_t count) {
    if (!look_up(later, count, name_of(variable)).data)
        to->environment[to->n_environment++] = variable;
}

Pb__Caller surroundings_apply(const Pb__Exec *exec, const Pb__Caller *caller, Arena *arena) {
    size_t most = caller->n_environment + 1 + exec->n_env;
    Pb__Caller changed = *caller;

    changed.directory = surroundings_directory(exec, caller, arena);
    changed.n_environment = 0;
    changed.environment = arena_alloc(arena, most * sizeof(*changed.environment));
    if (!changed.environment)
        return changed;

    for (size_t i = 0; i < caller->n_environment; i++) {
        ProtobufCBinaryData variable = caller->environment[i], name = name_of(variable);
        if (!is_inherited(exec, name))
            continue;
        if (exec->chdir.len > 0 && bytes_equal(name, bytes_of_string("PWD")))
            variable = surroundings_assignment("PWD", changed.directory, arena);
        add_unless_set(&changed, variable, exec->env, exec->n_env);
    }
    if (exec->clean_env)
        add_unless_set(&changed, bytes_of_string("PATH=" CLEAN_PATH), exec->env, exec->n_env);
    for (size_t i = 0; i < exec->n_env; i++)
        add_unless_set(&changed, exec->env[i], exec->env + i + 1, exec->n_env - i - 1);
    return changed;
}
