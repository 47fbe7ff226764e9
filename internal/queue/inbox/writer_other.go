//go:build !linux

package inbox

// openForWriting cannot be told here, so stillness alone decides.
func openForWriting(string) bool { return false }
