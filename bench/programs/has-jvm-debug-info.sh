# shellcheck shell=sh
# Without the debug file the workload would still record, and measure nothing.
home=$(dirname "$(readlink -f "$(command -v java)")")/..
file=$(readelf -n "$home/lib/server/libjvm.so" | sed -n 's|.*Build ID: \(..\)\(.*\)|\1/\2.debug|p')
if [ ! -f "/usr/lib/debug/.build-id/$file" ]; then
	echo "no debug info for libjvm.so: install openjdk-17-jdk-headless and openjdk-17-dbg" >&2
	exit 1
fi
