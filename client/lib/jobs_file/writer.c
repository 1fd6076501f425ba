#include "lib/jobs_file/writer.h"

#include "common/base64.h"
#include "common/utf8.h"
#include "lib/jobs_file/tree.h"

/* `made` is the result of the call that has filled in the event. */
static void emit(Writer *writer, int made, yaml_event_t *event) {
    if (made && writer->failed)
        yaml_event_delete(event);
    else if (!made || !yaml_emitter_emit(&writer->yaml, event))
        writer->failed = true;
}

static void begin_map(Writer *writer) {
    yaml_event_t event;
    emit(writer,
         yaml_mapping_start_event_initialize(&event, NULL, NULL, true, YAML_BLOCK_MAPPING_STYLE),
         &event);
}

void writer_open(Writer *writer, FILE *out) {
    yaml_event_t event;

    writer->failed = !yaml_emitter_initialize(&writer->yaml);
    yaml_emitter_set_output_file(&writer->yaml, out);
    yaml_emitter_set_unicode(&writer->yaml, true);
    yaml_emitter_set_width(&writer->yaml, -1);
    emit(writer, yaml_stream_start_event_initialize(&event, YAML_UTF8_ENCODING), &event);
    emit(writer, yaml_document_start_event_initialize(&event, NULL, NULL, NULL, true), &event);
    begin_map(writer);
}

int writer_close(Writer *writer) {
    yaml_event_t event;

    write_map_end(writer);
    emit(writer, yaml_document_end_event_initialize(&event, true), &event);
    emit(writer, yaml_stream_end_event_initialize(&event), &event);
    yaml_emitter_delete(&writer->yaml);
    return writer->failed ? -ENOMEM : 0;
}

static void write_scalar(Writer *writer, const char *tag, ProtobufCBinaryData text,
                         yaml_scalar_style_t style) {
    yaml_char_t *value = text.len > 0 ? text.data : (yaml_char_t *)"";
    yaml_event_t event;

    emit(writer,
         yaml_scalar_event_initialize(&event, NULL, (yaml_char_t *)tag, value, (int)text.len, !tag,
                                      !tag, style),
         &event);
}

static void write_binary(Writer *writer, ProtobufCBinaryData bytes) {
    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);

    if (out)
        base64_print(out, bytes.data, bytes.len);
    if (!out || fclose(out) != 0)
        writer->failed = true;
    write_scalar(writer, BINARY_TAG, bytes_of(text, size), YAML_PLAIN_SCALAR_STYLE);
    free(text);
}

static bool needs_quotes(ProtobufCBinaryData text, bool as_text) {
    char start[8];

    if (text.len == 0 || memchr(text.data, '\n', text.len) ||
        memmem(text.data, text.len, NO_BREAK_SPACE, strlen(NO_BREAK_SPACE)))
        return true;
    snprintf(start, sizeof(start), "%.*s", BYTES_ARGS(text));
    if (as_text && (strspn(start, "0123456789") > 0 || word_is_true(start)))
        return true;
    return strcmp(start, "<<") == 0 || word_is_null(start) || word_is_false(start);
}

void write_bytes(Writer *writer, ProtobufCBinaryData bytes, bool as_text) {
    if (!utf8_valid(bytes.data, bytes.len))
        write_binary(writer, bytes);
    else if (needs_quotes(bytes, as_text))
        write_scalar(writer, NULL, bytes, YAML_DOUBLE_QUOTED_SCALAR_STYLE);
    else
        write_scalar(writer, NULL, bytes, YAML_ANY_SCALAR_STYLE);
}

void write_word(Writer *writer, const char *word) {
    write_bytes(writer, bytes_of_string(word), false);
}

void write_list(Writer *writer, const ProtobufCBinaryData values[], size_t count) {
    yaml_event_t event;

    emit(writer,
         yaml_sequence_start_event_initialize(&event, NULL, NULL, true, YAML_FLOW_SEQUENCE_STYLE),
         &event);
    for (size_t i = 0; i < count; i++)
        write_bytes(writer, values[i], true);
    emit(writer, yaml_sequence_end_event_initialize(&event), &event);
}

void write_map_begin(Writer *writer, const char *key) {
    write_word(writer, key);
    begin_map(writer);
}

void write_map_end(Writer *writer) {
    yaml_event_t event;
    emit(writer, yaml_mapping_end_event_initialize(&event), &event);
}
