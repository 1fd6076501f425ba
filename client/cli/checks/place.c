#include "cli/checks/place.h"

#include <stdio.h>
#include <stdlib.h>

#include "cli/die.h"
#include "common/macros.h"
#include "proto/frame.h"
#include "proto/surroundings.h"

static const char *variable_of(const Arguments *arguments, const char *name, const char *usual) {
    size_t length = strlen(name);

    for (const Given *given = arguments_given(arguments, "env"); given;
         given = arguments_given_before(arguments, given))
        if (strncmp(given->text, name, length) == 0 && given->text[length] == '=')
            return given->text + length + 1;
    return usual;
}

Place place_of(const Arguments *arguments) {
    const char *path = arguments_given(arguments, "clean-env") ? CLEAN_PATH : getenv("PATH");
    const char *home = variable_of(arguments, "HOME", getenv("HOME"));
    const Given *directory = arguments_given(arguments, "chdir");
    Place place = {.path = variable_of(arguments, "PATH", path)};
    Pb__Exec exec = PB__EXEC__INIT;

    if (!directory)
        return place;
    exec.chdir = bytes_of_string(directory->text);
    if (!home || !surroundings_need_home(&exec))
        place.directory = must(strdup(directory->text));
    else if (asprintf(&place.directory, "%s%s", home, directory->text + 1) < 0)
        must(NULL);
    return place;
}

const char *place_file(const Place *place, const char *name, char storage[static PATH_MAX]) {
    if (!place->directory || *name == '/' ||
        snprintf(storage, PATH_MAX, "%s/%s", place->directory, name) >= PATH_MAX)
        return name;
    return storage;
}
