# Completion for pysample in bash. The options come from its own help.
# shellcheck shell=bash
_pysample() {
  local current=${COMP_WORDS[COMP_CWORD]} words=
  if [[ " ${COMP_WORDS[*]:0:COMP_CWORD} " == *" -- "* ]]; then
    return
  elif ((COMP_CWORD == 1)); then
    words="record report dump top sweep diff flame convert --help --version"
  elif [[ ${COMP_WORDS[COMP_CWORD - 1]} =~ ^(-f|--format)$ ]]; then
    words="pstats speedscope flamegraph collapsed chrometrace pprof"
  elif [[ ${COMP_WORDS[COMP_CWORD - 1]} == --bytes ]]; then
    words="peak live allocated"
  elif [[ $current == -* ]]; then
    words=$("${COMP_WORDS[0]}" "${COMP_WORDS[1]}" --help 2>/dev/null |
      sed -nE 's/^ +(-. \[ )?(--[a-z-]+).*/\2/p')
  fi
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}
complete -o default -F _pysample pysample
