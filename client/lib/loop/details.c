/* An event's details, read through the schema, so that a new field needs no code here. */
#include "lib/loop/handle.h"
#include "proto/json.h"

const char *phase_json(phase_t *phase, const phase_event *event) {
    const ProtobufCMessage *details = event->details;

    if (details && !phase->json)
        phase->json = open_memstream(&phase->json_text, &phase->json_size);
    if (!details || !phase->json)
        return NULL;
    rewind(phase->json);
    if (details->descriptor == &pb__event__descriptor) {
        const Pb__Event *sent = event->details;
        json_write_event(phase->json, sent, event->seq,
                         sent->n_ids == 1 ? sent->ids[0] : event->id);
    } else {
        json_write_complete(phase->json, details);
    }
    putc('\0', phase->json);
    return fflush(phase->json) == 0 && !ferror(phase->json) ? phase->json_text : NULL;
}

const void *phase_packed(phase_t *phase, const phase_event *event, size_t *ret_size) {
    if (!event->details)
        return NULL;
    uint8_t *room =
        buffer_reserve(&phase->packed, protobuf_c_message_get_packed_size(event->details));
    if (room)
        *ret_size = protobuf_c_message_pack(event->details, room);
    return room;
}

/* NULL unless the details have one value under that name. */
static const Field *find_field(const phase_event *event, const char *name) {
    const Field *field = event->details ? field_named(event->details, name) : NULL;

    if (!field || field_is_repeated(field) || !field_present(event->details, field, true))
        return NULL;
    return field;
}

int64_t phase_number(const phase_event *event, const char *name) {
    const Field *field = find_field(event, name);

    if (!field || field_form(field) > FORM_ENUM)
        return 0;
    return (int64_t)value_integer(field, field_value(event->details, field, 0));
}

const char *phase_text(const phase_event *event, const char *name) {
    const Field *field = find_field(event, name);

    if (!field || (field_form(field) != FORM_STRING && field_form(field) != FORM_BYTES))
        return "";
    ProtobufCBinaryData bytes = value_bytes(field, field_value(event->details, field, 0));
    return bytes.len > 0 ? (const char *)bytes.data : "";
}
