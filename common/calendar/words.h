/* What times and cron expressions spell alike. */
#pragma once

#include <stddef.h>

#define WORD_DIGITS "0123456789"

/* From 1 for January, and from 0 for Sunday. Any three or more first letters will do; else -1. */
int word_month(const char *word, size_t length);
int word_weekday(const char *word, size_t length);

/* The number of ASCII letters at the start. */
size_t word_length(const char *at);

/* Past white space, with the no-break spaces and the byte-order mark of pasted text. */
const char *word_skip_spaces(const char *at);

/* Reads digits and moves past them. A number of more than four is only some such number. */
int word_number(const char **at);
