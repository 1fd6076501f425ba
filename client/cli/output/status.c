#include "cli/output/status.h"

#include "cli/output/describe.h"
#include "cli/output/queues.h"
#include "cli/output/text.h"

#define LABEL "%-17s"

static void print_group(const char *label, const ProtobufCMessage *group) {
    const char *separator = "";

    printf(LABEL, label);
    FIELD_EACH(field, group->descriptor) {
        printf("%s%.*s ", separator, FIELD_KEY(field));
        describe_values(group, field, TEXT_WHOLE);
        separator = ", ";
    }
    putchar('\n');
}

static void print_delays(const char *label, const Pb__Delays *delays) {
    if (delays->count > 0)
        print_group(label, &delays->base);
    else
        printf(LABEL "no timer has come due\n", label);
}

void status_print(const Pb__DaemonStatus *status) {
    FIELD_EACH(field, status->base.descriptor) {
        if (field_form(field) == FORM_MESSAGE)
            continue;
        printf("%-17.*s", FIELD_KEY(field));
        describe_values(&status->base, field, TEXT_WHOLE);
        putchar('\n');
    }
    putchar('\n');
    print_group("stored jobs", &status->stored->base);
    print_group("time in phases", &status->phases->base);
    print_delays("loop lag", status->loop_lag);
    print_delays("timer lateness", status->timer_lateness);
    putchar('\n');
    queues_print(status->queues, status->n_queues);
}
