#include "cli/plan/plan.h"

#include "cli/plan/decode.h"
#include "proto/limits.h"

static const char *const list_keys[] = {
    [PB__CONTINUATION__CONTINUATION_THEN] = "then",
    [PB__CONTINUATION__CONTINUATION_CATCH] = "catch",
    [PB__CONTINUATION__CONTINUATION_FINALLY] = "finally",
    NULL,
};

/* An array of jobs, and who starts them. */
typedef struct JobList {
    json_t *jobs;
    Place place;
    uint32_t parent;
    Pb__Continuation continuation;
} JobList;

static int refuse_kindless(Document *document, const Place *place) {
    Choices kinds = {0};
    FIELD_EACH(field, &pb__job__descriptor) {
        if (field->quantifier_offset == offsetof(Pb__Job, kind_case))
            choices_add(&kinds, FIELD_KEY(field));
    }
    return document_refuse(document, place, "has no kind; give it one of: %s", kinds.text);
}

static Step *add_step(Plan *plan, Document *document, const JobList *list, size_t index) {
    Step *step = document_alloc(document, sizeof(*step));
    *step = (Step){
        .list = list->place,
        .place = {.outer = &step->list, .index = index},
        .job = PB__JOB__INIT,
    };
    step->job.parent = list->parent;
    step->job.list = list->continuation;

    if (plan->last)
        plan->last->next = step;
    else
        plan->first = step;
    plan->last = step;
    plan->count++;
    return step;
}

static int read_list(Plan *plan, Document *document, const JobList *list);

static int read_job(Plan *plan, Document *document, Step *step, json_t *object) {
    if (decode_message(document, &step->place, object, &step->job.base, list_keys) < 0)
        return -EINVAL;
    if (step->job.kind_case == PB__JOB__KIND__NOT_SET)
        return refuse_kindless(document, &step->place);

    uint32_t number = plan->count;
    for (Pb__Continuation continuation = 0; list_keys[continuation]; continuation++) {
        const char *key = list_keys[continuation];
        JobList list = {json_object_get(object, key), {&step->place, key, 0}, number, continuation};
        if (!list.jobs)
            continue;
        if (continuation == PB__CONTINUATION__CONTINUATION_CATCH)
            step->job.catches = true;
        if (read_list(plan, document, &list) < 0)
            return -EINVAL;
    }
    return 0;
}

/* The parser's limit on nesting bounds the recursion. */
static int read_list(Plan *plan, Document *document, const JobList *list) {
    if (!json_is_array(list->jobs))
        return document_expected(document, &list->place, "an array of jobs", list->jobs);

    for (size_t i = 0; i < json_array_size(list->jobs); i++) {
        Step *step = add_step(plan, document, list, i);
        if (plan->count > LIMIT_PLAN_STEPS)
            return document_refuse(document, &step->place,
                                   "is beyond the limit of %u jobs in a plan", LIMIT_PLAN_STEPS);
        if (read_job(plan, document, step, json_array_get(list->jobs, i)) < 0)
            return -EINVAL;
    }
    return 0;
}

int plan_read(Plan *plan, Document *document) {
    *plan = (Plan){0};
    json_t *root = document->root;
    if (!json_is_object(root))
        return document_expected(document, NULL, "a plan, such as {\"jobs\": [...]}", root);

    Pb__Empty no_fields = PB__EMPTY__INIT;
    const char *const keys[] = {"jobs", "drain", NULL};
    if (decode_message(document, NULL, root, &no_fields.base, keys) < 0)
        return -EINVAL;

    int drain = PB__DRAIN__DRAIN_CALLBACK;
    json_t *json = json_object_get(root, "drain");
    if (json &&
        decode_enum(document, &(Place){.key = "drain"}, json, &pb__drain__descriptor, &drain) < 0)
        return -EINVAL;
    plan->drain = (Pb__Drain)drain;

    JobList list = {.jobs = json_object_get(root, "jobs"), .place.key = "jobs"};
    if (!list.jobs)
        return document_refuse(document, NULL, "lacks the key \"jobs\"");
    return read_list(plan, document, &list);
}

const Place *plan_place(const Plan *plan, uint32_t number) {
    for (const Step *step = plan->first; step; step = step->next)
        if (--number == 0)
            return &step->place;
    return NULL;
}
