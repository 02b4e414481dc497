#!/bin/sh
# Records real programs with the largest stack copy, as the truth for stitching. Usage: record.sh FOLDER [NAME...]
set -eu
here=$(cd "$(dirname "$0")" && pwd)
programs=$here/programs
mkdir -p "$1"
cd "$1"
shift
[ $# -gt 0 ] || set -- clang rustc npm git g++ cpython php fool

record() {
	perf record -q -e cpu-clock -F 999 -m 64M --no-buildid-cache --call-graph dwarf,65528 -o "$name.data" -- "$@" >/dev/null
}

for name; do
	case $name in
	clang) record clang++ -std=c++17 -O2 -c "$programs/containers.cpp" -o clang.o ;;
	g++) record g++ -std=c++17 -O2 -c "$programs/containers.cpp" -o g++.o ;;
	rustc) record rustc --edition 2021 -O --emit obj "$programs/collections.rs" -o rustc.o ;;
	npm) record npm ls --all --global --offline ;;
	git) record git -C "$here" log -p ;;
	cpython) record python3 "$here/../programs/mixed.py" 2 ;;
	php) record php "$programs/pages.php" ;;
	fool)
		gcc -O2 "$programs/fool.c" -o fool
		record ./fool 2
		;;
	*)
		echo "no such program: $name" >&2
		exit 2
		;;
	esac
done
