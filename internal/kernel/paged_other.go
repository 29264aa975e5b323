//go:build !linux

package kernel

// CanPage reports whether kernels get paged memory for what they hold beyond their share.
func CanPage() bool { return false }
