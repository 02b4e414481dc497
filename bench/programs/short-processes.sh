# shellcheck shell=sh disable=SC2012
# Starts five short processes in each of $1 rounds.
for round in $(seq "$1"); do
	ls -l /usr/include | sort -k5 -n | sed "s/^/$round /" | gzip | cksum >/dev/null
done
