/*
 * Each test file is a Check program of its own:
 *
 *     int main(void) {
 *         return RUN_TESTS("buffer", grows_on_demand, keeps_what_was_not_consumed);
 *     }
 *
 * A file that needs fixtures or loop tests builds its own case and passes it to run_case().
 */
#pragma once

#include <check.h>
#include <errno.h>
#include <stdlib.h>

/* Only there to end a hang, so it is long enough for a loaded machine. */
#define TEST_TIMEOUT_SECONDS 60

#define CASE_OF(name, ...) case_of(name, (const TTest *const[]){__VA_ARGS__, NULL})
#define RUN_TESTS(name, ...) run_case(CASE_OF(name, __VA_ARGS__))

static inline TCase *case_of(const char *name, const TTest *const *tests) {
    TCase *tcase = tcase_create(name);
    for (; *tests; tests++)
        tcase_add_test(tcase, *tests);
    return tcase;
}

/* Gives the program's exit status. */
static inline int run_case(TCase *tcase) {
    Suite *suite = suite_create(program_invocation_short_name);
    tcase_set_timeout(tcase, TEST_TIMEOUT_SECONDS);
    suite_add_tcase(suite, tcase);

    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_ENV);
    int failed = srunner_ntests_failed(runner);
    srunner_free(runner);
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
