#include "top/keys.h"

#include <curses.h>
#include <limits.h>

#define CONTROL(letter) ((letter) - '@')

enum {
    ESCAPE = '\033',
    DELETE = 0x7f,
    FAR = INT_MAX / 2,
};

static void edit_filter(View *view, int key) {
    char *filter = view->feed->filter;
    size_t length = strlen(filter);

    if (key == ESCAPE || key == CONTROL('U')) {
        length = 0;
    } else if (key == KEY_BACKSPACE || key == DELETE || key == '\b') {
        while (length > 0 && (filter[--length] & 0xc0) == 0x80)
            continue;
    } else if (key >= ' ' && key <= UCHAR_MAX && length + 1 < sizeof(view->feed->filter)) {
        filter[length++] = (char)key;
    }
    filter[length] = '\0';
    if (key == ESCAPE || key == '\r')
        view->mode = MODE_LIST;
    view->chosen = false;
    feed_list_now(view->feed);
}

static void move_by(View *view, int lines) {
    if (view->mode == MODE_LOG) {
        uint64_t end = scrollback_end(&view->feed->log);
        int64_t wanted = (int64_t)(view->log_end ? view->log_end : end) + lines;
        view->log_end = (uint64_t)MAX(wanted, 1);
    } else {
        view->chosen = true;
        view_select(view, (size_t)MAX((int64_t)view->selected + lines, 0));
    }
}

static void move_to_section(View *view, unsigned step) {
    Section section = view_selection(view).section;

    if (view->count == 0)
        return;
    do
        section = (section + step) % SECTION_COUNT;
    while (view->starts[section] == view->starts[section + 1]);
    view->chosen = true;
    view_select(view, view->starts[section]);
}

static void act(View *view, int key) {
    Row row = view_selection(view);
    Feed *feed = view->feed;

    if (!feed->connected) {
        feed_notice(feed, true, "The daemon is not running");
    } else if (row.queue && key == 'p') {
        feed_pause_queue(feed, row.queue->status->name, !row.queue->status->paused);
    } else if (!row.job) {
        feed_notice(feed, true, "Select a job first");
    } else if (key == 'c') {
        view->doomed = row.job->id;
        view->mode = MODE_CONFIRM;
    } else if (key == 'r') {
        feed_manage(feed, row.job->id, PHASE_RETRY, "Retrying");
    } else if (key == 's') {
        feed_manage(feed, row.job->id, PHASE_START, "Starting");
    } else if (row.job->record->paused) {
        feed_manage(feed, row.job->id, PHASE_RESUME, "Resuming");
    } else {
        feed_manage(feed, row.job->id, PHASE_PAUSE, "Pausing");
    }
}

static void browse(View *view, int key) {
    switch (key) {
    case KEY_UP:
    case 'k':
        move_by(view, -1);
        break;
    case KEY_DOWN:
    case 'j':
        move_by(view, 1);
        break;
    case KEY_PPAGE:
        move_by(view, -LINES / 2);
        break;
    case KEY_NPAGE:
        move_by(view, LINES / 2);
        break;
    case KEY_HOME:
    case 'g':
        move_by(view, -FAR);
        break;
    case KEY_END:
    case 'G':
        move_by(view, FAR);
        break;
    case '\t':
        move_to_section(view, 1);
        break;
    case KEY_BTAB:
        move_to_section(view, SECTION_COUNT - 1);
        break;
    case '\r':
        view->mode = view->mode == MODE_LOG ? MODE_LIST : MODE_LOG;
        view->log_end = 0;
        break;
    case ESCAPE:
        if (view->mode == MODE_LIST && *view->feed->filter)
            edit_filter(view, key);
        view->mode = MODE_LIST;
        view->log_end = 0;
        break;
    case '/':
        view->mode = MODE_FILTER;
        break;
    case '?':
        view->mode = MODE_HELP;
        break;
    case CONTROL('L'):
        clearok(curscr, true);
        break;
    case 'c':
    case 'p':
    case 'r':
    case 's':
        act(view, key);
        break;
    default:
        break;
    }
}

bool keys_take(View *view) {
    for (int key; (key = getch()) != ERR;) {
        view->feed->changed = true;
        if (key == KEY_RESIZE)
            continue;
        if (key == KEY_ENTER || key == '\n')
            key = '\r';
        *view->feed->notice = '\0';
        view_arrange(view);
        if (view->mode == MODE_FILTER) {
            edit_filter(view, key);
        } else if (view->mode == MODE_CONFIRM || view->mode == MODE_HELP) {
            if (view->mode == MODE_CONFIRM && (key == 'y' || key == 'Y'))
                feed_manage(view->feed, view->doomed, PHASE_CANCEL, "Cancelling");
            view->mode = MODE_LIST;
        } else if (key == 'q') {
            return false;
        } else {
            browse(view, key);
        }
    }
    return true;
}
