/* What the timers that depend on the wall clock share with the plain one. */
#pragma once

#include "kinds/kinds.h"

const char *timer_validate(const Step *step);
void timer_start(Job *job);
bool timer_report(Job *job, Pb__Event *event);

static inline bool timer_is_calendar(const Pb__Timer *timer) {
    return timer->when_case == PB__TIMER__WHEN_AT || timer->when_case == PB__TIMER__WHEN_CRON;
}
