//go:build !linux

package listeners

// List returns the sockets that listen.
func List() []Socket { return nil }

// HeldBy returns the inodes of the sockets that the processes with a variable in their environment have open.
func HeldBy(string) map[uint32]bool { return nil }

// IsEphemeral reports whether the port is one that the system gives to a program which asks for any.
func IsEphemeral(int) bool { return false }
