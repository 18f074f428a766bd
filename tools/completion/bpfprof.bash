# Bash completion for bpfprof. It works with the bash-completion package or without it.

_bpfprof_words() {
	mapfile -t COMPREPLY < <(compgen -W "$1" -- "$cur")
}

# The last item of a comma-separated list.
_bpfprof_list() {
	mapfile -t COMPREPLY < <(compgen -P "${cur%"${cur##*,}"}" -W "$1" -- "${cur##*,}")
}

_bpfprof_command() {
	if declare -F _command_offset >/dev/null; then
		_command_offset "$1"
	elif ((COMP_CWORD == $1)); then
		mapfile -t COMPREPLY < <(compgen -c -- "$cur")
	fi
}

_bpfprof() {
	local cur=${COMP_WORDS[COMP_CWORD]} prev=${COMP_WORDS[COMP_CWORD - 1]} i
	for ((i = 1; i < COMP_CWORD; i++)); do
		if [[ ${COMP_WORDS[i]} == -- ]]; then
			_bpfprof_command $((i + 1))
			return
		fi
	done

	# Bash splits --format=json into three words.
	if [[ $cur == = ]]; then
		cur=
	elif [[ $prev == = ]]; then
		prev=${COMP_WORDS[COMP_CWORD - 2]}
	fi

	# An empty reply falls back to file names.
	COMPREPLY=()
	case $prev in
	-p | --pid) _bpfprof_list "$(cd /proc && echo [0-9]*)" ;;
	--format) _bpfprof_words "text json csv folded llvm-profgen bolt" ;;
	--method) _bpfprof_words "bpf stack-copy" ;;
	--sort)
		_bpfprof_list "comm pid tid cpu object function file line
			type typeoff variable cacheline"
		;;
	-e | --event)
		_bpfprof_words "cycles instructions branches branch-misses cache-references
			cache-misses cpu-clock task-clock page-faults context-switches"
		;;
	*)
		if [[ $cur == -* ]]; then
			_bpfprof_words "$("$1" --help | sed -nE 's/^  (-., |    )(--[a-z-]+).*/\2/p')"
		fi
		;;
	esac
}

complete -o default -F _bpfprof bpfprof
