# Includes point one way. Each folder may use its own headers, common/, proto/, and those listed here.
BEGIN {
    may["daemon/server"] = "kinds engine/engine.h service job loop"
    may["daemon/kinds"] = "state engine/engine.h job loop"
    may["daemon/engine"] = "store state service keeper/keeper.h keeper/wrapper.h loop"
    may["daemon/job"] = "loop"
    may["daemon/store"] = "state loop sqlite3.h"
    may["daemon/service"] = "loop systemd"
    may["daemon/keeper"] = "state loop systemd"
    may["daemon/state"] = "loop"
    may["daemon/loop"] = ""
    may["client/cli"] = "jansson.h"
    may["client/top"] = "cli/die.h cli/output/record.h cli/output/remark.h cli/output/text.h"
    may["client/lib"] = ""
    may["proto"] = ""
    may["common"] = ""
}

/^#include ("|<(sqlite3|systemd|jansson))/ {
    split(FILENAME, place, "/")
    folder = place[1] in may ? place[1] : place[1] "/" place[2]
    header = substr($2, 2, length($2) - 2)
    split(header, part, "/")

    if (!(folder in may) || part[1] == place[2])
        next
    if (folder == "daemon/loop" || folder == "common")
        allowed = part[1] == "common" || header == "proto/limits.h"
    else
        allowed = part[1] == "common" || part[1] == "proto" || header ~ /\.pb-c\.h$/ ||
            index(" " may[folder] " ", " " part[1] " ") || index(" " may[folder] " ", " " header " ")
    if (!allowed) {
        printf "%s:%d: %s may not include %s\n", FILENAME, FNR, folder, header >"/dev/stderr"
        failed = 1
    }
}

END { exit failed }
