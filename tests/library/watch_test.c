/* phase_watch() and its settings. */
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "fixture.h"

static void say_change(phase_t *phase, const phase_event *event, void *context) {
    static const char *const changes[] = {
        [PHASE_CREATED] = "created", [PHASE_MODIFIED] = "modified", [PHASE_REMOVED] = "removed"};

    ck_assert_int_eq(event->phase, PHASE_POLL);
    ck_assert(!event->missed_changes);
    note(changes[event->change]);
    note(event->path);
}

static void save(phase_t *phase, const phase_event *event, void *path) {
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    ck_assert_int_eq(write(fd, "x", 1), 1);
    close(fd);
}

static void say_and_go_on(phase_t *phase, const phase_event *event, void *path) {
    say_change(phase, event, NULL);
    if (event->change == PHASE_CREATED)
        phase_write(phase, path, "y", 1, NULL, NULL);
    else if (event->change == PHASE_MODIFIED)
        ck_assert_int_eq(unlink(path), 0);
    else
        phase_cancel(phase, event->id);
}

START_TEST(a_file_is_followed_through_its_life) {
    phase_finally(loop, phase_watch(loop, "f\xff", say_and_go_on, "f\xff"), say_outcome);
    phase_immediate(loop, save, "f\xff");
    ASSERT_RUN(0, "created f\xff modified f\xff removed f\xff cancelled@close");
}

START_TEST(a_recursive_watch_sees_below) {
    ck_assert_int_eq(mkdir("d", 0700) | mkdir("d/sub", 0700), 0);
    phase_id watch = phase_watch(loop, "d", say_change, NULL);
    ck_assert_int_eq(phase_set_recursive(loop, watch), 0);
    ck_assert_int_eq(phase_set_count(loop, watch, 1), 0);
    phase_immediate(loop, save, "d/sub/f");
    ASSERT_RUN(0, "created d/sub/f");
}

START_TEST(what_is_ignored_is_not_reported) {
    phase_id watch = phase_watch(loop, ".", say_change, NULL);
    ck_assert_int_eq(phase_set_ignore(loop, watch, (const char *[]){"*.o", NULL}), 0);
    phase_set_count(loop, watch, 1);
    phase_immediate(loop, save, "a.o");
    phase_immediate(loop, save, "a.c");
    ASSERT_RUN(0, "created ./a.c");
}

START_TEST(editor_files_are_left_out_on_request) {
    phase_set_count(loop, phase_watch(loop, ".", say_change, NULL), 1);
    phase_immediate(loop, save, "a~");
    ASSERT_RUN(0, "created ./a~");

    phase_id watch = phase_watch(loop, ".", say_change, NULL);
    ck_assert_int_eq(phase_set_editor_files(loop, watch, false), 0);
    phase_set_count(loop, watch, 1);
    phase_immediate(loop, save, "b~");
    phase_immediate(loop, save, "b");
    ASSERT_RUN(0, "created ./a~ created ./b");
}

START_TEST(several_paths_share_their_filters) {
    ck_assert_int_eq(mkdir("one", 0700), 0);
    ck_assert_int_eq(mkdir("two", 0700), 0);
    save(loop, NULL, "two/.gitignore"); /* it has the rule "x" */

    phase_id watch =
        phase_watch_paths(loop, (const char *[]){"one", "two", NULL}, say_change, NULL);
    ck_assert_int_eq(phase_set_only(loop, watch, (const char *[]){"x", "y", NULL}), 0);
    ck_assert_int_eq(phase_set_gitignore(loop, watch), 0);
    phase_set_count(loop, watch, 1);
    phase_immediate(loop, save, "two/z");
    phase_immediate(loop, save, "two/x");
    phase_immediate(loop, save, "two/y");
    ASSERT_RUN(0, "created two/y");
}

START_TEST(a_debounced_watch_waits) {
    int64_t start = now();
    phase_id watch = phase_watch(loop, "f", say_change, NULL);
    ck_assert_int_eq(phase_set_debounce(loop, watch, 30 * PHASE_MS), 0);
    phase_set_count(loop, watch, 1);
    phase_immediate(loop, save, "f");
    ASSERT_RUN(0, "created f");
    ck_assert_int_ge(now() - start, 30 * PHASE_MS);
}

START_TEST(bad_settings_are_errors) {
    phase_id negative = phase_watch(loop, "f", say_change, NULL);
    phase_set_debounce(loop, negative, -1);
    phase_catch(loop, negative, say_outcome);
    phase_catch(loop, phase_watch(loop, NULL, say_change, NULL), say_outcome);
    ck_assert_int_eq(phase_set_recursive(loop, phase_stat(loop, ".", NULL, NULL)), -EINVAL);
    ASSERT_RUN(0, "EINVAL@pending EINVAL@pending");
}

int main(void) {
    return RUN_WITH_DAEMON("watch", a_file_is_followed_through_its_life,
                           a_recursive_watch_sees_below, what_is_ignored_is_not_reported,
                           editor_files_are_left_out_on_request, several_paths_share_their_filters,
                           a_debounced_watch_waits, bad_settings_are_errors);
}
