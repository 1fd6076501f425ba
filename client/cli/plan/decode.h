/* From JSON to any message. What it points to lives in the document, where errors go too. */
#pragma once

#include "cli/plan/document.h"
#include "proto/schema.h"

/* Fills in an initialized message. `other_keys` ends with NULL, and is left to the caller. */
int decode_message(Document *document, const Place *place, json_t *object,
                   ProtobufCMessage *message, const char *const other_keys[]);

int decode_enum(Document *document, const Place *place, json_t *json,
                const ProtobufCEnumDescriptor *type, int *ret);

/* A list of names for an error message. All zeros is an empty one. */
typedef struct Choices {
    char text[400];
} Choices;

void choices_add(Choices *choices, int length, const char *name);
