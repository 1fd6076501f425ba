#include <search.h>

#include "common/utf8.h"
#include "registry/registry.h"

const char *name_check(const char *name) {
    if (strlen(name) > LIMIT_NAME)
        return "a name is longer than 1024 bytes";
    return utf8_valid(name, strlen(name)) ? NULL : "a name is not UTF-8";
}

int spec_unpack(ProtobufCBinaryData packed, Arena *arena, const Pb__Job **ret) {
    int r = message_unpack(packed, &pb__job__descriptor, arena, ret);
    return r == 0 && !entry_type_of(*ret, false) ? -EBADMSG : r;
}

/* ---- Origins ---- */

static int compare_origins(const void *left, const void *right) {
    ProtobufCBinaryData a = ((const Origin *)left)->packed, b = ((const Origin *)right)->packed;
    if (a.len != b.len)
        return a.len < b.len ? -1 : 1;
    return a.len ? memcmp(a.data, b.data, a.len) : 0;
}

static Origin *origin_new(ProtobufCBinaryData packed, ProtobufCBinaryData directory) {
    Origin *origin = malloc(sizeof(*origin) + packed.len + directory.len);
    if (!origin)
        return NULL;
    origin->references = 0;
    origin->packed = (ProtobufCBinaryData){.data = origin->bytes, .len = packed.len};
    origin->directory = bytes_of(origin->bytes + packed.len, directory.len);
    if (packed.len > 0)
        memcpy(origin->packed.data, packed.data, packed.len);
    if (directory.len > 0)
        memcpy(origin->directory.data, directory.data, directory.len);
    return origin;
}

static int origin_get(Registry *registry, ProtobufCBinaryData packed, Origin **ret) {
    Origin **found = tfind(&(Origin){.packed = packed}, &registry->origins, compare_origins);
    if (!found) {
        Arena scratch = {0};
        const Pb__Caller *caller;
        int r = message_unpack(packed, &pb__caller__descriptor, &scratch, &caller);
        Origin *origin = r == 0 ? origin_new(packed, caller->directory) : NULL;
        arena_free(&scratch);

        found = origin ? tsearch(origin, &registry->origins, compare_origins) : NULL;
        if (!found) {
            free(origin);
            return r ?: -ENOMEM;
        }
    }
    *ret = *found;
    (*ret)->references++;
    return 0;
}

static void origin_drop(Registry *registry, Origin *origin) {
    if (origin && --origin->references == 0) {
        tdelete(origin, &registry->origins, compare_origins);
        free(origin);
    }
}

/* ---- Templates ---- */

static int compare_templates(const void *left, const void *right) {
    const Template *a = left, *b = right;
    return (a->id > b->id) - (a->id < b->id);
}

static int template_fill(Template *template, ProtobufCBinaryData spec, ProtobufCBinaryData caller,
                         ProtobufCBinaryData body) {
    Registry *registry = template->registry;

    template->packed = bytes_of(arena_copy(&template->arena, spec.data, spec.len), spec.len);
    template->body = bytes_of(arena_copy(&template->arena, body.data, body.len), body.len);
    if (!template->packed.data || !template->body.data)
        return -ENOMEM;
    int r = spec_unpack(spec, &template->arena, &template->spec)
                ?: origin_get(registry, caller, &template->origin);
    return r == 0 && !tsearch(template, &registry->templates, compare_templates) ? -ENOMEM : r;
}

int template_get(Registry *registry, uint64_t id, ProtobufCBinaryData spec,
                 ProtobufCBinaryData caller, ProtobufCBinaryData body, Template **ret) {
    Template **found = tfind(&(Template){.id = id}, &registry->templates, compare_templates);
    if (found) {
        *ret = *found;
        (*ret)->references++;
        return 0;
    }

    Template *template = malloc(sizeof(*template));
    if (!template)
        return -ENOMEM;
    *template = (Template){.id = id, .registry = registry, .references = 1};
    int r = template_fill(template, spec, caller, body);
    if (r < 0)
        template_drop(template);
    else
        *ret = template;
    return r;
}

void template_drop(Template *template) {
    if (!template || --template->references > 0)
        return;
    tdelete(template, &template->registry->templates, compare_templates);
    origin_drop(template->registry, template->origin);
    arena_free(&template->arena);
    free(template);
}

int template_unpack(const Template *template, ProtobufCBinaryData frames, Scope *scope, Plan **ret,
                    Fault *fault) {
    Arena arena = {0};
    const Pb__Caller *spec;

    int r = message_unpack(template->origin->packed, &pb__caller__descriptor, &arena, &spec);
    Caller *caller = r == 0 ? caller_new(&arena, spec) : NULL;
    uint32_t step;
    r = caller ? plan_unpack(scope, frames, caller, true, ret, &step, fault) : -ENOMEM;
    caller_drop(caller);
    arena_free(&arena);
    return r;
}
