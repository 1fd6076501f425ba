/* An empty folder for each test. */
#pragma once

#include <ftw.h>
#include <limits.h>
#include <stdio.h>

#include "tests/unit/suite.h"

static char scratch[PATH_MAX];

static inline void scratch_make(void) {
    snprintf(scratch, sizeof(scratch), "%s/phase-XXXXXX", getenv("TMPDIR") ?: "/tmp");
    ck_assert_ptr_nonnull(mkdtemp(scratch));
}

static inline int scratch_remove_one(const char *path, const struct stat *status, int type,
                                     struct FTW *place) {
    return remove(path);
}

static inline void scratch_remove(void) {
    ck_assert_int_eq(nftw(scratch, scratch_remove_one, 8, FTW_DEPTH | FTW_PHYS), 0);
}

static inline int run_in_scratch(TCase *tcase) {
    tcase_add_checked_fixture(tcase, scratch_make, scratch_remove);
    return run_case(tcase);
}
