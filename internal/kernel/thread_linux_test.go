package kernel

import (
	"syscall"
	"testing"
)

func TestOnlyADemotedCallLosesItsPriority(t *testing.T) {
	nice := func() int {
		inverted, err := syscall.Getpriority(syscall.PRIO_PROCESS, 0)
		if err != nil {
			t.Error(err)
		}
		return 20 - inverted
	}
	usual := nice()
	caller, began, demoted, got := new(thread), make(chan struct{}), make(chan struct{}), make(chan int)
	go caller.run(func() {
		close(began)
		<-demoted
		got <- nice()
	})
	<-began
	caller.demote()
	close(demoted)
	if n := <-got; n != lowestPriority {
		t.Errorf("the call has the nice value %d", n)
	}
	for range 20 {
		ended := new(thread)
		ended.run(func() {})
		ended.demote()
		if n := nice(); n != usual {
			t.Fatalf("another thread has the nice value %d", n)
		}
	}
}
