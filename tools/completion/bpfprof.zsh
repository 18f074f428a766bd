#compdef bpfprof

local dashes=${words[(i)--]}
if (( dashes < CURRENT )); then
	shift $dashes words
	(( CURRENT -= dashes ))
	_normal
	return
fi

local -a keys=(comm pid tid cpu object function file line type typeoff variable cacheline)
local -a events=(cycles instructions branches branch-misses cache-references cache-misses
	cpu-clock task-clock page-faults context-switches)

_arguments -s \
	'*'{-p+,--pid=}'[attach to processes]:process:_sequence _pids' \
	'*'{-t+,--thread=}'[attach to single threads]:thread ids' \
	{-a,--all}'[record the whole system]' \
	'--cgroup=[record one cgroup]:cgroup:_directories -W /sys/fs/cgroup' \
	'*'{-i+,--input=}'[read a profile or perf.data]:file:_files' \
	'--symfs=[look for binaries under a folder]:folder:_directories' \
	'*'{-e+,--event=}"[event to sample or to read]:event:($events)" \
	{-F+,--freq=}'[samples a second]:hertz' \
	{-c+,--count=}'[events between samples]:period' \
	{-C+,--cpu=}'[only on these CPUs]:CPU list' \
	{-d+,--duration=}'[stop after this long]:seconds' \
	'--delay=[wait this long before sampling]:seconds' \
	'--off-cpu[record time spent blocked, too]' \
	'--no-branch[take no branch records]' \
	'--per-task[use events that follow the target]' \
	'--method=[how to record]:method:(bpf stack-copy)' \
	'--as-root[under sudo, run the command as root]' \
	'--tree[the call tree, from the root]' \
	'--callers=[who calls a function]:function' \
	"--sort=[group by these keys]:key:_sequence compadd - $keys" \
	'--hierarchy[nest the groups]' \
	'--annotate=-[source and instructions]::function' \
	'--samples[every sample, in time order]' \
	'--info[how, where and when it was recorded]' \
	'--branch[taken branches, loops and hot blocks]' \
	'--blocks[hot basic blocks]' \
	'--branch-history[call chains with branch statistics]' \
	'--types=-[data types and fields]::type' \
	'--tui[browse all views]' \
	'--diff[compare two recordings]' \
	'--diff-by=[how the two sides are weighed]:measure' \
	'--before=[the old source tree]:folder:_directories' \
	'--after=[the new source tree]:folder:_directories' \
	'--fail-above=[exit with 3 on a larger regression]:percent' \
	'--comm=[only threads of these names]:names' \
	'--tid=[only these threads]:thread ids' \
	'--object=[only these programs or libraries]:names' \
	'--focus=[only stacks with a matching function]:regular expression' \
	'--ignore=[no stacks with a matching function]:regular expression' \
	'--time=[only these seconds of the recording]:from-to' \
	'--top=[at most this many rows in a table]:rows' \
	'--percent-limit=[no rows under this share]:percent' \
	'--format=[format of standard output]:format:(text json csv folded llvm-profgen bolt)' \
	'*'{-o+,--output=}'[save or export, by extension]:file:_files' \
	'--with-source[put source text in exported files]' \
	{-q,--quiet}'[no notes, and no report without --format]' \
	{-v,--verbose}'[say more]' \
	'--doctor[say what this machine supports]' \
	{-h,--help}'[show the help]' \
	{-V,--version}'[show the version]' \
	'*:profile to compare:_files'
