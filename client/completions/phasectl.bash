# `phasectl complete` knows the words. They are users' text, so none goes through `compgen -W`,
# which would expand it.

# shellcheck disable=SC2162 # `read` without -r is what removes the backslashes
_phasectl() {
    local line=${COMP_LINE:0:COMP_POINT} words=('') piece tail typed kind word

    # Bash splits at = and : too. Join those pieces again.
    line=${line#"${line%%[![:space:]]*}"}
    for piece in "${COMP_WORDS[@]:0:COMP_CWORD+1}"; do
        [[ $line != [[:space:]]* ]] || words+=('')
        line=${line#"${line%%[![:space:]]*}"}
        words[-1]+=${line:0:${#piece}}
        line=${line:${#piece}}
    done

    # Only $2, the tail of the last word, gets replaced. An open quote may stand before it.
    local head=${words[-1]%"$2"}
    IFS= read tail <<<"$2"
    IFS= read typed <<<"${head%[\"\']}$2"
    words[-1]=$typed

    COMPREPLY=()
    {
        read -r kind
        case $kind in
        files) compopt -o default ;;
        programs) compopt -o filenames && mapfile -t COMPREPLY < <(compgen -c -- "$tail") ;;
        esac
        while IFS=$'\t' read -r word _; do
            word=${word:${#typed}-${#tail}}
            if [[ $head == *[\"\'] ]]; then
                [[ $word == *[\"\'\`\$\\!]* ]] || COMPREPLY+=("$word")
            else
                printf -v word %q "$word"
                COMPREPLY+=("${word//\\,/,}")
            fi
        done
    } < <("${1/#\~\//$HOME/}" complete "${words[@]:1}" 2>/dev/null)
}

complete -F _phasectl phasectl
