# shellcheck shell=bash
# Bash completion for freshet. It offers the commands and options that --help lists, and otherwise
# file names.
# In zsh, run `autoload bashcompinit && bashcompinit` first.
_freshet() {
    local typed=${COMP_WORDS[COMP_CWORD]} word
    COMPREPLY=()
    while read -r word; do
        if [[ $word == "$typed"* ]]; then COMPREPLY+=("$word"); fi
    done < <(
        if ((COMP_CWORD == 1)); then
            "${COMP_WORDS[0]}" --help | sed -n 's/^  \([a-z]*\) .*/\1/p'
        elif [[ $typed == -* ]]; then
            "${COMP_WORDS[0]}" "${COMP_WORDS[1]}" --help 2>/dev/null |
                sed -En 's/^  (-., )?(--[a-z-]+).*/\2/p'
        fi
    )
}
complete -o default -F _freshet freshet
