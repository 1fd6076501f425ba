/* What an operator wants to know about a job beyond its state. */
#pragma once

#include "proto/frame.h"
#include "proto/schema.h"

typedef struct Remark {
    char text[1024]; /* it may be empty */
    bool tells_of_failure;
} Remark;

/* How its last run or attempt failed, what it waits for, or why it ended. */
Remark remark_on(const Pb__Record *record);

/* "02:30:00" today, "Mon 02:30" within six days, and else the date. */
TimeText time_brief(uint64_t at);
