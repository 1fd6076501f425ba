/* A queue of small records in a Buffer, as they pass between the loop and a watch's thread. */
#pragma once

#include "common/buffer.h"
#include "common/macros.h"

typedef struct Record {
    int key;
    uint32_t value;
    uint32_t size; /* of the whole, with its padding */
    char text[];
} Record;

static inline int records_add(Buffer *records, int key, uint32_t value, const char *text) {
    size_t text_size = strlen(text) + 1;
    size_t size = roundup(sizeof(Record) + text_size, _Alignof(Record));

    Record *record = buffer_reserve(records, size);
    if (!record)
        return -ENOMEM;
    *record = (Record){.key = key, .value = value, .size = (uint32_t)size};
    memcpy(record->text, text, text_size);
    records->end += size;
    return 0;
}

/* NULL if there is none. buffer_consume() with its size removes it. */
static inline const Record *records_first(const Buffer *records) {
    return buffer_size(records) > 0 ? buffer_data(records) : NULL;
}
