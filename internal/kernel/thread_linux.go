package kernel

import (
	"runtime"
	"sync"
	"syscall"
)

// lowestPriority is a nice value, which on Linux each thread has for itself.
const lowestPriority = 19

// thread is the one that makes a call.
type thread struct {
	mu sync.Mutex
	// id is 0 before and after the call.
	id      int
	demoted bool
}

// run must be all that its goroutine does. A priority cannot be raised again, so a thread that was demoted stays
// locked, and ends with the goroutine.
func (t *thread) run(call func()) {
	runtime.LockOSThread()
	t.mu.Lock()
	t.id = syscall.Gettid()
	t.mu.Unlock()
	call()
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.id = 0; !t.demoted {
		runtime.UnlockOSThread()
	}
}

// demote leaves the call only the time that other threads do not want.
func (t *thread) demote() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.demoted = t.id != 0 && syscall.Setpriority(syscall.PRIO_PROCESS, t.id, lowestPriority) == nil
}
