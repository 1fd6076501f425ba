/* A JSON file as people save it, and places within it for their error messages. */
#pragma once

#include <jansson.h>

#include "common/arena.h"
#include "common/fault.h"

typedef struct Document {
    const char *name;
    json_t *root; /* lives in `arena`, so it takes no json_decref() */
    Arena arena;
    Fault fault;
} Document;

/* "-" is standard input. Call document_free() whether or not these succeed. */
int document_load(Document *document, const char *path);
int document_parse(Document *document, const char *name, const char *text, size_t size);
void document_free(Document *document);

/* Memory that lasts as long as the document. */
void *document_alloc(Document *document, size_t size);

/* The last link of a path such as jobs[0].then[2].timer. NULL is the document itself. */
typedef struct Place {
    const struct Place *outer;
    const char *key; /* NULL for an array's element */
    size_t index;
} Place;

/* Sets the fault to "NAME: PLACE: CAUSE" and returns -EINVAL. */
int document_refuse(Document *document, const Place *place, const char *format, ...) PRINTF(3);

/* "expected an array, not a string" */
int document_expected(Document *document, const Place *place, const char *wanted,
                      const json_t *found);
