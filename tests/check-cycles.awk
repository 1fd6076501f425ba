# No more than four files may call each other in a circle.
# The input is `nm -A -P -g` of one program's objects: lines of "file: symbol type ...".
BEGIN { MOST = 4 }

{
    file = $1
    sub(/:$/, "", file)
    if (!(file in known)) {
        known[file]
        files[++file_count] = file
    }
    if ($3 ~ /^[Uvw]$/)
        needs[file] = needs[file] " " $2
    else
        defined_in[$2] = file
}

function mark_reachable(start,    queue, head, tail, symbols, count, i, other) {
    queue[tail = 1] = start
    reaches[start, start]
    for (head = 1; head <= tail; head++) {
        count = split(needs[queue[head]], symbols, " ")
        for (i = 1; i <= count; i++) {
            other = defined_in[symbols[i]]
            if (other != "" && !((start, other) in reaches)) {
                reaches[start, other]
                queue[++tail] = other
            }
        }
    }
}

function check_circle_of(file,    i, other, size, members) {
    for (i = 1; i <= file_count; i++) {
        other = files[i]
        if ((file, other) in reaches && (other, file) in reaches) {
            checked[other]
            members = members " " other
            size++
        }
    }
    if (size > MOST)
        fail(size " files call each other in a circle, and the most is " MOST ":" members)
}

function fail(message) {
    print message >"/dev/stderr"
    failed = 1
}

END {
    if (file_count == 0)
        fail("nm listed no symbols")
    for (n = 1; n <= file_count; n++)
        mark_reachable(files[n])
    for (n = 1; n <= file_count; n++)
        if (!(files[n] in checked))
            check_circle_of(files[n])
    exit failed
}
