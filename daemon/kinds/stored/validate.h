/* The `validate` of each kind that calls the engine. */
#pragma once

#include "job/kind.h"

const char *exec_validate(const Step *step);
const char *detach_validate(const Step *step);
const char *await_validate(const Step *step);
const char *history_validate(const Step *step);
const char *manage_validate(const Step *step);
const char *listing_validate(const Step *step);
const char *queue_validate(const Step *step);
const char *put_validate(const Step *step);
const char *work_validate(const Step *step);
const char *settle_validate(const Step *step);
const char *edit_validate(const Step *step);
const char *apply_validate(const Step *step);

/* Their parts that more than one kind has. */
const char *put_check(const Pb__Put *put);
const char *hook_script_check(ProtobufCBinaryData script);
const char *variables_check(const ProtobufCBinaryData *variables, size_t count);
