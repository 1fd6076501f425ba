/* The daemon's status on standard output. */
#pragma once

#include "proto/frame.h"

void status_print(const Pb__DaemonStatus *status);

/* In Prometheus's text format. */
void status_print_metrics(const Pb__DaemonStatus *status);
