//go:build !linux

package module

// No recording was made on this machine, so its inodes say nothing.

func stampOf(string) stamp { return stamp{} }

func compareInode(string, *stamp, inode) history { return unknownFile }
