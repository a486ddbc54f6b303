# Bash completion for memtraced and memtraced-adb. All that it offers, it asks them for.
# shellcheck shell=bash

# Offers the lines of its input that fit. Not by compgen -W, which would run what a name holds.
_memtraced_offer() {
    local line
    while IFS= read -r line; do
        [[ $line != "$1"* ]] || COMPREPLY+=("$line")
    done
}

# _memtraced_offer_paths -f|-d WORD
_memtraced_offer_paths() {
    compopt -o filenames 2>/dev/null
    _memtraced_offer "" < <(compgen "$1" -- "$2")
}

# Turns a help text into a line for each spelling of each option, with the name of its value.
_memtraced_options() {
    awk '/^(  |      )-[-a-z][a-z,]/ {
        short = $1 ~ /^-[a-z],$/ ? substr($1, 1, 2) : ""
        for (i = short ? 2 : 1; $i ~ /^--/; i += 2) {
            value = $(i + 1) ~ /^[A-Z_]+(\|[a-z]+)?,?$/ ? $(i + 1) : ""
            goes_on = sub(/,$/, "", value)
            print $i, value
            if (short) print short, value
            if (!goes_on) break
        }
    } END { print "--help" }'
}

# _memtraced_offer_value NAME WORD PROGRAM COMMAND OPTION
_memtraced_offer_value() {
    case $1 in
    *FILE | OUT | PATH) _memtraced_offer_paths -f "$2" ;;
    DIR) _memtraced_offer_paths -d "$2" ;;
    *"|"*) _memtraced_offer "$2" <<<"${1#*|}" ;;
    PID) [[ $3 == *-adb ]] || _memtraced_offer "$2" < <(cd /proc && compgen -G '[0-9]*') ;;
    SERIAL) _memtraced_offer "$2" < <(adb devices 2>/dev/null | awk -F '\t' 'NF > 1 { print $1 }') ;;
    KIND | FORMAT | WHAT)
        # The answer to a wrong choice lists the right ones.
        _memtraced_offer "$2" < <("$3" "$4" "$5" "" 2>&1 |
            sed -n 's/.* takes \(.*\), not .*/\1/p' | tr -s ', ' '\n' | grep -vx or)
        ;;
    esac
}

# _memtraced_help PROGRAM [COMMAND]
_memtraced_help() {
    if [[ $1 != *-adb ]]; then
        "$1" ${2:+"$2"} --help
        return
    fi
    "$1" --help
    case $2 in
    "" | pull | stop) ;;
    start) "${1%-adb}" daemon --help ;;
    status) "${1%-adb}" top --help ;;
    *) "${1%-adb}" "$2" --help ;;
    esac | grep -v -e --state-dir
}

_memtraced() {
    local program=${1/#\~/$HOME} word=$2 option=$3 command='' serial=${ANDROID_SERIAL:-} at options value
    COMPREPLY=()
    for ((at = 1; at < COMP_CWORD; at++)); do
        case ${COMP_WORDS[at]} in
        -s | --serial) serial=${COMP_WORDS[++at]} ;;
        --)
            if ((at + 1 < COMP_CWORD)); then
                _memtraced_offer_paths -f "$word"
            else
                _memtraced_offer "" < <(compgen -c -- "$word")
            fi
            return
            ;;
        [a-z]*) command=${command:-${COMP_WORDS[at]}} ;;
        esac
    done
    [[ $option != = ]] || option=${COMP_WORDS[COMP_CWORD - 2]}
    options=$(_memtraced_help "$program" "$command" 2>/dev/null | _memtraced_options)
    value=$(awk -v option="$option" '$1 == option { print $2; exit }' <<<"$options")

    if [[ $value ]]; then
        _memtraced_offer_value "$value" "$word" "$program" "$command" "$option"
    elif [[ $word == -* ]]; then
        _memtraced_offer "$word" < <(awk '/^--/ && !seen[$1]++ { print $1 }' <<<"$options")
    elif [[ -z $command ]]; then
        _memtraced_offer "$word" < <("$program" --help 2>/dev/null | awk '/^  [a-z]/ { print $1 }')
    elif [[ $program != *-adb ]]; then
        _memtraced_offer_paths -f "$word"
    elif [[ $option == "$command" ]]; then
        _memtraced_offer "$word" < <(adb ${serial:+-s "$serial"} shell -T pm list packages 2>/dev/null </dev/null |
            sed -n 's/^package:\([A-Za-z0-9._]*\)$/\1/p')
    fi
}

complete -F _memtraced memtraced memtraced-adb
