// Package listeners tells which TCP ports are being listened on, and by whom. It sees nothing except on Linux.
package listeners

// Socket is one that listens.
type Socket struct {
	Port  int
	Inode uint32
}
