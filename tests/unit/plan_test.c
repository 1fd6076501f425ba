#include "cli/plan/plan.h"

#include <stdio.h>

#include "cli/plan/decode.h"
#include "proto/limits.h"
#include "tests/unit/suite.h"

#define JSON(...) #__VA_ARGS__
#define JOB(...) "{\"jobs\": [{" #__VA_ARGS__ "}]}"

static Document document;
static Plan plan;

static int read_bytes(const char *text, size_t size) {
    document_free(&document);
    int r = document_parse(&document, "plan", text, size);
    return r < 0 ? r : plan_read(&plan, &document);
}

static const Pb__Job *accepted(const char *text) {
    ck_assert_msg(read_bytes(text, strlen(text)) == 0, "%s", document.fault.message);
    return &plan.first->job;
}

static void assert_fault(const char *expected) {
    ck_assert_msg(strstr(document.fault.message, expected), "%s", document.fault.message);
}

static void assert_refused(const char *text, const char *expected) {
    ck_assert_msg(read_bytes(text, strlen(text)) == -EINVAL, "took %.100s", text);
    assert_fault(expected);
}

/* clang-format off */
START_TEST(flattens_the_tree) {
    accepted(JSON({"drain": "Phase", "jobs": [
        {"finally": [{"name": "d", "tick": {}}], "name": "a", "tick": {}, "catch": [],
         "then": [{"name": "b", "tick": {}, "catch": [{"name": "c", "tick": {}}]}]},
        {"name": "e", "tick": {}}]}));

    char steps[128] = "";
    for (const Step *step = plan.first; step; step = step->next)
        sprintf(strchr(steps, '\0'), "%s:%u,%d,%d ", step->job.name, step->job.parent,
                step->job.list, step->job.catches);
    ck_assert_str_eq(steps, "a:0,0,1 b:1,0,1 c:2,1,0 d:1,2,0 e:0,0,0 ");
    ck_assert_int_eq(plan.drain, PB__DRAIN__DRAIN_PHASE);

    document_refuse(&document, plan_place(&plan, 3), "cause");
    ck_assert_str_eq(document.fault.message, "plan: jobs[0].then[0].catch[0]: cause");
    ck_assert_ptr_null(plan_place(&plan, 0));
    ck_assert_ptr_null(plan_place(&plan, 6));
}

START_TEST(fills_each_form_of_field) {
    const Pb__Job *job = accepted(JOB("timer": {"every": 0.25, "count": 3.0}, "timeout": 0, "unref": true));
    ck_assert_uint_eq(job->timer->every_ns, 250 * NS_PER_MS);
    ck_assert_uint_eq(job->timer->count, 3);
    ck_assert_int_eq(job->has_timeout_case, PB__JOB__HAS_TIMEOUT_TIMEOUT_NS);
    ck_assert(job->unref);

    job = accepted(JOB("write": {"path_base64": "/w==", "data": "a\u0000b", "offset": 9223372036854775807}));
    ck_assert_uint_eq(job->write->path.len, 1);
    ck_assert_uint_eq(job->write->path.data[0], 0xff);
    ck_assert_uint_eq(job->write->data.len, 3);
    ck_assert_mem_eq(job->write->data.data, "a\0b", 3);
    ck_assert_uint_eq(job->write->offset, INT64_MAX);
}

START_TEST(names_the_place_and_the_cause) {
    assert_refused("{\n \"jobs\": [,]}", "plan:2:11: ");
    assert_refused(JOB("tick": {}, "tick": {}), "duplicate object key");
    assert_refused("[]", "expected a plan");
    assert_refused("{}", "lacks the key \"jobs\"");
    assert_refused(JSON({"job": []}), "unknown key \"job\"; the keys here are: jobs, drain");
    assert_refused(JSON({"jobs": [], "drain": "x"}), "drain: \"x\" is not one of: callback, phase");
    assert_refused(JOB("name": "a"), "jobs[0]: has no kind; give it one of: timer, ");
    assert_refused(JOB("tick": {}, "read": {}), "jobs[0]: has both \"tick\" and \"read\"");
    assert_refused(JOB("tick": {}, "then": {}), "jobs[0].then: expected an array of jobs");
    assert_refused(JOB("tick": {}, "then": [{"tick": {}}, {"timer": {"after": -1}}]),
                   "jobs[0].then[1].timer.after: \"-1\" is negative");
    assert_refused(JOB("tick": null), "jobs[0].tick: expected an object, not null");
    assert_refused(JOB("unref": 1), "unref: expected true or false, not a number");
    assert_refused(JOB("name": "a\u0000"), "name: cannot contain");
    assert_refused(JOB("timer": {"after": 1e300}), "longer than the limit");
    assert_refused(JOB("timer": {"count": 4294967296}), "from 0 to 4294967295, not 4294967296");
    assert_refused(JOB("timer": {"count": 1.5}), "not 1.5");
    assert_refused(JOB("read": {"offset": -1}), "read.offset: expected a whole number from 0");
    assert_refused(JOB("read": {"path_base64": "*"}), "read.path_base64: is not base64");
    assert_refused(JOB("read": {"path_base64": "YQ", "path": "a"}), "has both");
}

START_TEST(hides_what_is_only_on_the_wire) {
    assert_refused(JOB("tick": {}, "parent": 1), "unknown key \"parent\"");
    assert_refused(JOB("timer": {"delays": [1]}), "unknown key \"delays\"");
    assert_refused(JOB("timer": {"after_ns": 1}), "the keys here are: after, every");
}
/* clang-format on */

START_TEST(fills_a_repeated_field) {
    /* Cancel.ids, under a number that JSON can see. */
    Field ids = *protobuf_c_message_descriptor_get_field_by_name(&pb__cancel__descriptor, "ids");
    ids.id = 1;
    ProtobufCMessageDescriptor type = pb__cancel__descriptor;
    type.fields = &ids;
    type.n_fields = 1;
    Pb__Cancel cancel = {.base.descriptor = &type};

    const char *text = "[{\"ids\": [7, 9]}, {\"ids\": [7, true]}]", *no_keys[] = {NULL};
    document_free(&document);
    ck_assert_int_eq(document_parse(&document, "plan", text, strlen(text)), 0);
    json_t *good = json_array_get(document.root, 0), *bad = json_array_get(document.root, 1);
    ck_assert_int_eq(decode_message(&document, NULL, good, &cancel.base, no_keys), 0);
    ck_assert_uint_eq(cancel.n_ids, 2);
    ck_assert_uint_eq(cancel.ids[1], 9);
    ck_assert_int_eq(decode_message(&document, NULL, bad, &cancel.base, no_keys), -EINVAL);
    assert_fault("ids[1]: expected a whole number, not true");
}

START_TEST(reads_files_as_people_save_them) {
    ck_assert_str_eq(accepted("\xef\xbb\xbf\r\n" JOB("name" : "a", "tick" : {}) "\r\n")->name, "a");
    assert_refused("", "is empty");
    assert_refused("\xef\xbb\xbf \r\n", "is empty");
    assert_refused("{\"jobs\": \"\xe9\"}", "save it as UTF-8");
    assert_refused("\xff\xfe{", "UTF-16");
    ck_assert_int_eq(read_bytes("{\0}\0", 4), -EINVAL);
    assert_fault("UTF-16");
    ck_assert_int_eq(document_load(&document, "/"), -EISDIR);
    assert_fault("cannot read /: Is a directory");
}

START_TEST(refuses_a_huge_file) {
    char path[] = "/tmp/plan-XXXXXX";
    AUTO_CLOSE int fd = mkstemp(path);
    ck_assert_int_eq(ftruncate(fd, LIMIT_PLAN_FILE + 1), 0);
    document_free(&document);
    int r = document_load(&document, path);
    unlink(path);
    ck_assert_int_eq(r, -EFBIG);
    assert_fault("larger than the limit of 256 MiB");
}

static const char *chain(size_t depth, const char *innermost) {
    static char text[32 * KIB];
    char *end = stpcpy(text, "{\"jobs\":[");
    for (size_t i = 1; i < depth; i++)
        end = stpcpy(end, "{\"tick\":{},\"then\":[");
    end = stpcpy(end, innermost);
    for (size_t i = 0; i < depth; i++)
        end = stpcpy(end, "]}");
    return text;
}

START_TEST(nests_to_the_limit) {
    accepted(chain(1022, "{\"timer\":{\"after\":0}}"));
    ck_assert_uint_eq(plan.count, 1022);
    assert_refused(chain(1023, "{\"timer\":{\"after\":0}}"), "limit of 2048 levels");
    assert_refused(chain(1022, "{\"tick\":1}"), "then[0].tick: expected an object");
}

int main(void) {
    return RUN_TESTS("plan", flattens_the_tree, fills_each_form_of_field,
                     names_the_place_and_the_cause, hides_what_is_only_on_the_wire,
                     fills_a_repeated_field, reads_files_as_people_save_them, refuses_a_huge_file,
                     nests_to_the_limit);
}
