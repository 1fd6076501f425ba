/* A plan's JSON, as far as phasectl takes it: to the frames that it would send. */
#include "cli/plan/plan.h"
#include "common/utf8.h"
#include "proto/json.h"
#include "tests/fuzz/fuzz.h"

static void check_frame(const Pb__Job *job, Arena *arena) {
    Buffer wire = {0};
    ProtobufCMessage *received;

    assert(frame_put(&wire, &job->base) == 0);
    assert(frame_take(&wire, &pb__job__descriptor, arena, &received) == 1);
    assert(bytes_equal(message_pack(received, arena), message_pack(&job->base, arena)));
    buffer_free(&wire);
}

static void check_json(const Pb__Job *job) {
    char *text;
    size_t size;

    FILE *out = open_memstream(&text, &size);
    json_write_message(out, &job->base);
    fclose(out);
    json_t *json = json_loadb(text, size, JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES, NULL);
    assert(json_is_object(json));
    assert(strcmp(json_string_value(json_object_get(json, "name")) ?: "", job->name) == 0);
    json_decref(json);
    free(text);
}

static void check(const Plan *plan, Arena *arena) {
    uint32_t number = 0;

    for (const Step *step = plan->first; step; step = step->next) {
        assert(plan_place(plan, ++number) == &step->place);
        assert(step->job.parent < number && step->job.kind_case != PB__JOB__KIND__NOT_SET);
        assert(!step->job.id && !step->job.copies && !step->job.descriptors); /* only on the wire */
        assert(utf8_valid(step->job.name, strlen(step->job.name)));
        check_frame(&step->job, arena);
        check_json(&step->job);
    }
    assert(number == plan->count);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    Document document;
    Plan plan;

    int r =
        document_parse(&document, "plan", (const char *)data, size) ?: plan_read(&plan, &document);
    if (accepted(r, &document.fault))
        check(&plan, &document.arena);
    else
        assert(strncmp(document.fault.message, "plan:", 5) == 0);
    document_free(&document);
    return 0;
}
