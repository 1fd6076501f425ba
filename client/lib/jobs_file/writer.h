/* Writing YAML that tree_parse() reads back as the same bytes. */
#pragma once

#include <stdio.h>
#include <yaml.h>

#include "proto/frame.h"

typedef struct Writer {
    yaml_emitter_t yaml;
    bool failed; /* memory has run out, so the calls since have done nothing */
} Writer;

/* The file is one map. The second returns 0 or -ENOMEM. */
void writer_open(Writer *writer, FILE *out);
int writer_close(Writer *writer);

/* A key or a value. With `as_text`, no reader of YAML takes it for a number or a boolean. */
void write_bytes(Writer *writer, ProtobufCBinaryData bytes, bool as_text);
void write_word(Writer *writer, const char *word);
void write_list(Writer *writer, const ProtobufCBinaryData values[], size_t count);

/* A key whose value is a map of all that is written until its end. */
void write_map_begin(Writer *writer, const char *key);
void write_map_end(Writer *writer);
