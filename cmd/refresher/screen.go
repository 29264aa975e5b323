package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"syscall"
	"time"

	"golang.org/x/term"

	"github.com/refresher/refresher/internal/store"
)

const (
	progressInterval = 250 * time.Millisecond
	eraseLine        = "\r\x1b[K"
)

// screen keeps a line of progress on a terminal from mixing with other output.
// As a writer, it is standard output.
type screen struct {
	stdout, stderr io.Writer

	mu       sync.Mutex
	activity string
	drawn    bool
}

// errReaderGone ends the output without a complaint, as when it is piped to head.
var errReaderGone = errors.New("standard output was closed")

func (s *screen) Write(p []byte) (int, error) {
	n, err := s.write(s.stdout, p)
	if errors.Is(err, syscall.EPIPE) {
		err = errReaderGone
	}
	return n, err
}

func (s *screen) write(to io.Writer, p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.erase()
	return to.Write(p)
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

func (s *screen) errorWriter() io.Writer {
	return writerFunc(func(p []byte) (int, error) { return s.write(s.stderr, p) })
}

func (s *screen) errorf(format string, args ...any) {
	_, _ = fmt.Fprintf(s.errorWriter(), format, args...)
}

// setActivity says what is being done to which table. With no table, nothing is shown.
func (s *screen) setActivity(table, activity string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.activity = table + ": " + activity
	if table == "" {
		s.activity = ""
		s.erase()
	}
}

// showProgress draws progress until stop is called, if standard error is a
// terminal. It counts the bytes that are moved with the returned context.
func (s *screen) showProgress(ctx context.Context) (_ context.Context, stop func()) {
	file, ok := s.stderr.(*os.File)
	if !ok || !term.IsTerminal(int(file.Fd())) || os.Getenv("TERM") == "dumb" {
		return ctx, func() {}
	}
	var traffic store.Counter
	var drawing sync.WaitGroup
	started, done := time.Now(), make(chan struct{})
	drawing.Go(func() {
		for ticks := time.Tick(progressInterval); ; {
			select {
			case <-done:
				return
			case now := <-ticks:
				width, _, _ := term.GetSize(int(file.Fd()))
				s.draw(now.Sub(started), &traffic, width)
			}
		}
	})
	return store.WithCounter(ctx, &traffic), func() {
		close(done)
		drawing.Wait()
		s.setActivity("", "")
	}
}

func (s *screen) draw(elapsed time.Duration, traffic *store.Counter, width int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.activity == "" {
		return
	}
	line := []rune(fmt.Sprintf("%s (%s, %s read, %s written)",
		s.activity, elapsed.Round(time.Second), size(traffic.BytesRead()), size(traffic.BytesWritten())))
	if width > 0 {
		// A line that wraps cannot be erased.
		line = line[:min(len(line), width-1)]
	}
	_, _ = io.WriteString(s.stderr, eraseLine+string(line))
	s.drawn = true
}

func (s *screen) erase() {
	if s.drawn {
		_, _ = io.WriteString(s.stderr, eraseLine)
		s.drawn = false
	}
}
