#include "kinds/watch/scan.h"

#include <sys/stat.h>

static bool was_opened(const char *absolute) {
    struct stat status;
    return lstat(absolute, &status) < 0 || (S_ISREG(status.st_mode) && status.st_nlink == 1);
}

void scan_report_event(Scan *scan, uint32_t mask, const char *path, const char *absolute) {
    if (mask & IN_CREATE && !(mask & IN_ISDIR) && was_opened(absolute))
        mask |= EVENT_OPENED;
    scan_report(scan, FINDING_EVENT, mask, path);
}

bool event_is_exchange(uint32_t mask, const char *absolute) {
    struct stat status;
    return mask & EVENT_JUST_ARRIVED && lstat(absolute, &status) == 0;
}
