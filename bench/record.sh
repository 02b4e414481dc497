#!/bin/bash
# Measures "perfunwind record" with its defaults.
#
#     bench/record.sh stacks              complete stacks on compilers, git, npm and CPython
#     bench/record.sh long [SECONDS]      loss, memory and delay while compilers keep every CPU busy
#     bench/record.sh slowdown [ROUNDS]   a program's own time, beside perf's and samply's recording
#
# PERFUNWIND and SAMPLY name the binaries. NICE is the priority of long's compilers.
set -euo pipefail
perfunwind=$(realpath "$(command -v "${PERFUNWIND:-perfunwind}")")
samply=${SAMPLY:-samply}
repository=$(cd "$(dirname "$0")/.." && pwd)
dir=$(mktemp -d)
trap 'rm -rf "$dir"' EXIT
cd "$dir"

cat >a.cc <<'END'
#include <map>
#include <regex>
int main(int, char **v) {
	std::map<std::string, std::regex> m{{v[0], std::regex(v[1])}};
	return std::regex_match(v[2], m[v[3]]);
}
END
cat >a.rs <<'END'
use std::collections::{BTreeMap, HashMap};
fn main() {
    let words: HashMap<String, usize> = std::env::args().zip(0..).collect();
    let mut sorted: Vec<_> = words.into_iter().collect::<BTreeMap<_, _>>().into_iter().collect();
    sorted.sort_by_key(|word| word.1);
    println!("{sorted:?}");
}
END

stacks() {
	one() {
		echo "== $1"
		"$perfunwind" record "$@" 2>&1 >/dev/null | grep -E 'complete stack|incomplete:.*[a-z]$' || true
	}
	one clang++ -O2 -c a.cc
	one g++ -O2 -c a.cc
	one git -C "$repository" log -p -n 300
	one npm ls --global --all
	one python3 -c 'import ast, pydoc, inspect; [ast.unparse(ast.parse(inspect.getsource(pydoc))) for _ in range(20)]'
	one rustc -O a.rs
}

long() {
	# shellcheck disable=SC2016
	local work='for i in $(seq "$(nproc)"); do timeout "$0" sh -c "while :; do clang++ -O2 -c a.cc -o /dev/null; done" & done; wait; date +%s.%N >ended'
	/usr/bin/time -f 'the largest process, compilers included: %M KB' "$perfunwind" record nice -n "${NICE:-0}" sh -c "$work" "$1" &
	local timer=$! ours peak='' perfs=''
	sleep 1
	ours=$(pgrep -P $timer)
	while kill -0 "$ours" 2>/dev/null; do
		peak=$(awk '/VmHWM/ {print $2}' "/proc/$ours/status" 2>/dev/null | grep . || echo "$peak")
		[ -n "$perfs" ] || perfs=$(awk '/VmHWM/ {print $2}' "/proc/$(pgrep -P "$ours" -x perf)/status")
		if [ -e ended ]; then sleep 0.01; else sleep 0.1; fi
	done
	wait $timer
	echo "peak memory: perfunwind $((peak / 1024)) MB, perf $((perfs / 1024)) MB"
	awk -v written="$(date -r cpu.pb.gz +%s.%N)" '{printf "the profile was written %.2f s after the end\n", written - $1}' ended
}

slowdown() {
	# The program times itself, which leaves out each tool's start and end.
	cat >work <<'END'
TIMEFORMAT=%R
{ time {
	for _ in $(seq "$1"); do python3 -c 'sum(i * i for i in range(15_000_000))' & done
	wait
}; } 2>>"$2"
END
	local tools=(alone perfunwind perf)
	if "$samply" record --save-only -o samply.json.gz true; then
		tools+=(samply)
	else
		echo "samply does not record here, and is left out"
	fi
	for busy in 1 "$(nproc)"; do
		for _ in $(seq "$1"); do
			bash work "$busy" "$busy.alone"
			"$perfunwind" record -q bash work "$busy" "$busy.perfunwind"
			perf record -q -N --call-graph dwarf -o perf.data bash work "$busy" "$busy.perf"
			[ -z "${tools[3]:-}" ] || "$samply" record --save-only -o samply.json.gz bash work "$busy" "$busy.samply" >/dev/null 2>&1
			rm -f perf.data
		done
		for tool in "${tools[@]}"; do
			sort -n "$busy.$tool" | awk -v what="$busy busy, $tool" '{t[NR] = $1} END {print what, t[int((NR + 1) / 2)], t[1]}'
		done | awk 'NR == 1 {m = $4; l = $5} {printf "%s %s %-10s median %.3f s (%+.1f%%), least %.3f s (%+.1f%%)\n", $1, $2, $3, $4, 100 * ($4 / m - 1), $5, 100 * ($5 / l - 1)}'
	done
}

case ${1:-} in
stacks) stacks ;;
long) long "${2:-600}" ;;
slowdown) slowdown "${2:-7}" ;;
*) echo "usage: $0 stacks | long [SECONDS] | slowdown [ROUNDS]" >&2 && exit 2 ;;
esac
