# shellcheck shell=bash
# Completion for every sanfs program. All the words come from its --help.

# Prints each command of the help on standard input, as its lower-case words. In "a b | c", the
# commands are "a b" and "a c".
_sanfs_commands() {
  sed -nE 's/^(usage:)? +sanfs-local //; /^[a-z]+( |$)/ { s/  .*//; p }' | awk -F ' \\| ' '{
    for (i = 1; i <= NF; i++) {
      match($i, /^[a-z-]+( [a-z-]+)*/)
      if (i == 1) command = ""; else sub(/[a-z-]+$/, "", command)
      print command = command substr($i, 1, RLENGTH)
    }
  }'
}

_sanfs() {
  local cur prev words cword word help choices='' typed=() before=''
  _init_completion -n := || return
  help=$("$1" --help 2>/dev/null)
  for word in "${words[@]:1:cword-1}"; do
    # After a flag comes its value, unless the help gives it none.
    [[ $word == -* ]] || { [[ $before == -* ]] && grep -qE -- "$before +[A-Z]" <<<"$help"; } ||
      typed+=("$word")
    before=$word
  done
  if [[ ${1##*/} == sanfs && ${#typed[@]} -gt 0 ]]; then
    help=$("$1" "${typed[0]}" --help 2>/dev/null)
  fi

  if [[ $cur == -* ]]; then
    choices="--help $(grep -oE '(^  |\[)--?[a-z][a-z-]*| --[a-z-]+ [A-Z]' <<<"$help" |
      grep -oE -- '-[a-z-]+' | sort -u)"
  elif [[ $prev == -o ]]; then
    choices=$(mount.sanfs --help 2>/dev/null | sed -nE '/^options:/,/^$/ {
      s/^  ([a-z_]+=).*/\1/p; t; s/^  ([a-z_]+(, [a-z_]+)+).*/\1/p }' | tr -d ,)
    mapfile -t COMPREPLY < <(compgen -P "${cur%"${cur##*,}"}" -W "$choices" -- "${cur##*,}")
    COMPREPLY=("${COMPREPLY[@]#"${cur%"${cur##*[=:]}"}"}") # Bash's own word starts after these.
    [[ ${COMPREPLY[0]-} != *= ]] || compopt -o nospace
    return
  elif [[ $prev == -* ]] && grep -qE -- "$prev +[A-Z]" <<<"$help"; then
    return
  elif [[ ${1##*/} == sanfs || ${1##*/} == sanfs-local ]]; then
    [[ ${1##*/} == sanfs ]] || help=$(grep -E '^(usage:)? +sanfs-local' <<<"$help")
    choices=$(_sanfs_commands <<<"$help" | awk -v typed="${typed[*]}${typed[*]:+ }" \
      -v next_word=$((${#typed[@]} + 1)) 'substr($0, 1, length(typed)) == typed { print $next_word }' |
      sort -u)
  fi
  mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$cur")
}

complete -o default -F _sanfs addag fsck.sanfs mkmds mount.sanfs sanfs sanfs-local sanfs-mds \
  sanfs-target
