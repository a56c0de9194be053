# shellcheck shell=bash
# Completion of govsh's command line in bash.

_govsh_files() {
    local name
    compopt -o filenames 2>/dev/null
    while IFS= read -r name; do
        [[ -d ${name/#\~/$HOME} || $name =~ \.($1)$ ]] && COMPREPLY+=("$name")
    done < <(compgen -f -- "$2")
    return 0
}

_govsh() {
    local program=$1 word=$2 before=$3 earlier
    COMPREPLY=()
    for earlier in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
        # What follows a script is the script's own.
        if [[ $earlier == *.lua && " ${COMP_WORDS[*]} " != *" -l $earlier "* ]]; then
            _govsh_files '.*' "$word"
            return
        fi
    done
    case $before:$word in
    -e:*) ;;
    -l:*) _govsh_files lua "$word" ;;
    -c:*)
        local list='for name in pairs(require("govsh.command").table) do print(name) end'
        mapfile -t COMPREPLY < <(compgen -W "$("${program/#\~/$HOME}" -e "$list" 2>/dev/null)" -- "$word")
        compopt -o nospace 2>/dev/null
        ;;
    *:-*) mapfile -t COMPREPLY < <(compgen -W "-c -e -l -i --json --serve --scratch --help --version" -- "$word") ;;
    *) _govsh_files 'onnx|onnxtxt|lua' "$word" ;;
    esac
}

complete -F _govsh govsh
