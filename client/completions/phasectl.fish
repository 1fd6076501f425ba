# `phasectl complete` knows the words.

function __phasectl_complete
    set -l words (commandline --current-process --tokenize --cut-at-cursor)
    set -l typed (commandline --current-token --cut-at-cursor)
    set -l plain (string unescape -- "$typed")
    set -l lines ($words[1] complete $words[2..] "$plain" 2>/dev/null)
    switch "$lines[1]"
        case files
            __fish_complete_path "$plain"
        case programs
            __fish_complete_command
        case words
            string join \n -- $lines[2..]
    end
end

complete --command phasectl --no-files --arguments '(__phasectl_complete)'
