#!/bin/sh
# Rebuilds and records the fixtures of this machine's architecture. Needs gcc,
# objcopy, perf and root.
set -eu
cd "$(dirname "$0")"

# In namespaces of its own, nothing recorded names this machine or this checkout.
if [ "${1-}" != inside ]; then
	exec unshare --mount --uts sh ./remake.sh inside
fi
arch=$(uname -m)
testdata=$PWD
home=/mnt/fixtures/$arch
hostname fixture
mount -t tmpfs tmpfs /mnt
mkdir -p "$home"
cp src/* "$home"
cd "$home"
rm -rf "$testdata/root$home" "${testdata:?}/$arch"
mkdir -p "$testdata/root$home" "$testdata/$arch"

cc="gcc -O2 -g -ffreestanding -fno-stack-protector -fno-pie -ffile-prefix-map=$home=testdata/src"
fp="-fno-omit-frame-pointer"
no_eh_frame="-fno-asynchronous-unwind-tables -fno-unwind-tables"

# link NAME ARGS...
link() {
	name=$1
	shift
	$cc -nostdlib -static -Wl,--build-id,--eh-frame-hdr,-z,noseparate-code "start-$arch.S" "$@" -o "$name"
}

# record NAME CALL-GRAPH [DESTINATION]
record() {
	env -i PATH=/usr/bin perf record -q -e cpu-clock:u -F 4000 --call-graph "$2" --no-buildid-cache --no-bpf-event -o "$1.data" "./$1"
	install -m 644 "$1" "$testdata/root$home"
	install -m 644 "$1.data" "$testdata/${3-$arch}"
	echo "$1: $(perf script -G -F tid -i "$1.data" | wc -l) samples"
}

if [ "$arch" = x86_64 ]; then
	link demo demo.c
	record demo dwarf,256 .
fi

link calls calls.c -fno-toplevel-reorder -fno-reorder-functions -fno-align-functions
record calls dwarf,256

link fp chain.c -DROUNDS=100000 $fp
record fp fp

link debugframe chain.c -DROUNDS=2 $no_eh_frame
record debugframe dwarf,256

link nocfi chain.c -DROUNDS=2 $fp $no_eh_frame
objcopy --remove-section .debug_frame nocfi
record nocfi dwarf,256

$cc -c bare.c -DBARE -fomit-frame-pointer $no_eh_frame
objcopy --remove-section .debug_frame bare.o
link bare bare.c bare.o $fp
record bare dwarf,256
