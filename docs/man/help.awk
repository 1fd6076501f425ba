# Turns the output of --help into man(7).

function end_example() {
    if (in_example) print ".EE\n.RE"
    in_example = 0
}

{ after_blank = was_blank; was_blank = $0 == "" }
{ gsub(/\\/, "\\e"); gsub(/-/, "\\-"); gsub(/'/, "\\(aq") }

sub(/^Usage: /, "") || sub(/^       phasectl/, "phasectl") { print "\\fB" $0 "\\fR\n.br"; next }
/^$/ { end_example(); in_list = 0; print ".PP"; next }
/^[A-Z][a-z]*,?( [a-z]+)?( [a-z]+)?( [a-z]+)?( [a-z]+)?:$/ && after_blank { in_list = 1; print; next }

(in_list && /^  /) || /^  \\-/ {
    sub(/^ +/, "")
    # A long option may leave only one space before its text, which begins like a sentence.
    if (match($0, /  +/) || match($0, / [A-Z][a-z ]/) && RLENGTH = 1)
        $0 = ".TP\n\\fB" substr($0, 1, RSTART - 1) "\\fR\n\\&" substr($0, RSTART + RLENGTH)
    print
    next
}

sub(/^  /, "") {
    if (!in_example) print ".RS 4\n.EX"
    in_example = 1
    print "\\&" $0
    next
}

{ end_example(); print "\\&" $0 }
END { end_example() }
