/* The rows of a CSV file, with commas, semicolons or tabs. */
#pragma once

#include "cli/input/each.h"

/* As each_read. An input is a row's values with NULs between them, and the header is one too. */
Each rows_read(const char *path);

/* Whether the first row reads as names, where nothing else says that it is a header. */
bool rows_seem_to_have_header(const Each *rows);
