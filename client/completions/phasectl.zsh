#compdef phasectl
# `phasectl complete` knows the words.

local -a lines offers
local line

lines=("${(@f)$(${(Q)words[1]/#\~\//$HOME/} complete "${(@Q)words[2,CURRENT-1]}" "${(Q)PREFIX}" 2>/dev/null)}")
case $lines[1] in
files) compset -P '--[a-z-]##='; _files ;;
programs) _command_names -e ;;
*)
    for line in "${(@)lines[2,-1]}"; do
        offers+=("${${${line%%$'\t'*}//\\/\\\\}//:/\\:}:${line#*$'\t'}")
    done
    _describe phasectl offers
    ;;
esac
