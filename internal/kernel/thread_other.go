//go:build !linux

package kernel

// thread is the one that makes a call. On this system it has no priority of its own.
type thread struct{}

func (*thread) run(call func()) { call() }
func (*thread) demote()         {}
