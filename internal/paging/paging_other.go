//go:build !linux || !cgo

package paging

// Prefer does nothing.
func Prefer() (done func()) { return func() {} }

// Bytes is how much paged memory is in use.
func Bytes() int64 { return 0 }

// LackedRoom reports whether the temporary folder has failed to take paged memory.
func LackedRoom() bool { return false }

func allocate(size int) (buffer []byte, free func(), err error) {
	return make([]byte, size), func() {}, nil
}
