#!/bin/sh
# shellcheck disable=SC2086,SC2016 # variables hold lists of flags, and a job is written for another shell
# remake.sh ARCH rebuilds and records the fixtures of x86_64, i386, arm64, sve, arm or riscv64.
# README.md says what it needs.
set -eu
cd "$(dirname "$0")"
arch=${1:?usage: remake.sh x86_64|i386|arm64|sve|arm|riscv64}
testdata=$PWD
home=/mnt/fixtures/$arch

fp=-fno-omit-frame-pointer
case $arch in
x86_64) triple=x86_64-linux-gnu rate=4000 ;;
i386) triple=i686-linux-gnu rate=2000 ;;
arm64) triple=aarch64-linux-gnu rate=100 smashing=-mno-omit-leaf-frame-pointer ;;
# perf samples the vector length only with a hardware event.
sve) triple=aarch64-linux-gnu start=arm64 sampling="-e cycles:u -c 1000000" ;;
arm) triple=arm-linux-gnueabihf rate=100 fp="$fp -marm -mapcs-frame" ;;
# GCC would schedule the reload of a smashed slot before its repair.
riscv64) triple=riscv64-linux-gnu rate=100 flags=-fasynchronous-unwind-tables smashing=-fno-schedule-insns2 ;;
*) echo "unknown architecture $arch" >&2; exit 2 ;;
esac

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir "$work/$arch" "$work/out"
cp src/* "$work"
cd "$work"

cc="$triple-gcc -O2 -g ${flags-} -ffreestanding -fno-stack-protector -fno-pie -ffile-prefix-map=$work=testdata/src"
no_tables="-fno-asynchronous-unwind-tables -fno-unwind-tables"

# link NAME ARGS...
link() {
	name=$1
	shift
	$cc -nostdlib -static -Wl,--build-id,--eh-frame-hdr,-z,noseparate-code,-z,max-page-size=4096 \
		"start-${start-$arch}.S" "$@" -o "$arch/$name"
}

drop_debug_frame() { "$triple-objcopy" --remove-section .debug_frame "$1"; }

# record NAME CALL-GRAPH [PROGRAM] adds a recording to the job.
record() {
	cat >>job.sh <<-END
		env -i PATH=/usr/bin perf record -q ${sampling:--e cpu-clock:u -F $rate} --call-graph $2 \\
			--no-buildid-cache --no-bpf-event -o $1.data ./${3-$1}
		echo "$1: \$(perf script -G -F tid -i $1.data | wc -l) samples"
	END
}

# The job runs where the programs are, under names that say nothing of this machine.
cat >job.sh <<END
out=\$PWD
hostname fixture
mkdir -p /mnt
mount -t tmpfs tmpfs /mnt
mkdir -p $home
cp "\${PROGRAMS-/opt/$arch}"/* $home
cd $home
END

if [ "$arch" = x86_64 ]; then
	link demo demo.c
	record demo dwarf,256
fi

# The fixtures that every architecture has.
common() {
	link calls calls.c -fno-toplevel-reorder -fno-reorder-functions -fno-align-functions
	record calls dwarf,256

	link fp chain.c -DROUNDS=100000 $fp
	record fp fp

	link debugframe chain.c -DROUNDS=2 $no_tables
	record debugframe dwarf,256

	link nocfi chain.c -DROUNDS=2 $fp $no_tables
	drop_debug_frame "$arch/nocfi"
	record nocfi dwarf,256

	$cc -c bare.c -DBARE -fomit-frame-pointer $no_tables
	drop_debug_frame bare.o
	link bare bare.c bare.o $fp
	record bare dwarf,256

	link smashed smashed.c $fp ${smashing-}
	record smashed dwarf,256
	record smashed-fp fp smashed
}
[ "$arch" = sve ] || common

case $arch in
arm64)
	link pac chain.c -DROUNDS=2 -mbranch-protection=pac-ret+leaf+b-key
	record pac dwarf,256

	link outlined outlined-arm64.S
	record outlined dwarf,256

	cc="arm-linux-gnueabihf-${cc#"$triple-"}" start=arm
	link compat sigpage.c -marm
	record compat dwarf,1024
	;;
sve)
	link spills sve.c -march=armv8.2-a+sve -fomit-frame-pointer
	record spills dwarf,512
	;;
arm)
	link exidx chain.c -DROUNDS=2 -mthumb -funwind-tables
	drop_debug_frame arm/exidx
	record exidx dwarf,256

	link gccfp chain.c -DROUNDS=100000 -marm -fno-omit-frame-pointer
	record gccfp dwarf,256
	record gccfp-fp fp gccfp

	link sigpage sigpage.c -marm
	record sigpage dwarf,1024
	;;
riscv64)
	link saverestore chain.c -DROUNDS=2 -msave-restore -lgcc
	record saverestore dwarf,256
	;;
esac
echo 'cp ./*.data "$out"' >>job.sh

case $arch in
x86_64 | i386) (cd out && PROGRAMS=$work/$arch unshare --mount --uts sh -e ../job.sh) ;;
*) ${GUEST:?must be a command that runs a script on such a machine} "$arch" out job.sh "$arch" ;;
esac

rm -rf "$testdata/root$home" "${testdata:?}/$arch"
install -D -m 644 -t "$testdata/root$home" "$arch"/*
install -D -m 644 -t "$testdata/$arch" out/*.data
if [ "$arch" = x86_64 ]; then
	mv "$testdata/$arch/demo.data" "$testdata"
fi
