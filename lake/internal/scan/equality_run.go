package scan

import (
	"bufio"
	"bytes"
	"container/heap"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"io"
	"math/bits"

	"github.com/refresher/refresher/internal/spill"
)

const (
	digestBytes = 20
	entryBytes  = digestBytes + 4
	// A search reads firstWindow entries, and then twice as many each time, up to lastWindow.
	firstWindow, lastWindow = 16, 2048
	runBuffer               = 64 << 10
)

// entry is the start of a key's SHA-256, and then the number of a file that deletes it. In an empty slot that is 0.
type entry [entryBytes]byte

func entryOf(key []byte, file equalityFile) (e entry) {
	sum := sha256.Sum256(key)
	copy(e[:], sum[:digestBytes])
	binary.BigEndian.PutUint32(e[digestBytes:], uint32(file))
	return e
}

func (e *entry) file() equalityFile { return equalityFile(binary.BigEndian.Uint32(e[digestBytes:])) }

func compareEntries(a, b entry) int { return bytes.Compare(a[:], b[:]) }

// equalityRun is sorted entries in the temporary folder. Digests are spread evenly, so each entry is put where its
// value says, or in the next free slot. Finding one then takes a single read, and no index in memory.
type equalityRun struct {
	file    *spill.File
	entries int64
}

// home is the first slot that an entry can be in. A fifth of the slots stay empty.
func (r *equalityRun) home(e *entry) int64 {
	slot, _ := bits.Mul64(binary.BigEndian.Uint64(e[:]), uint64(r.entries+r.entries/4))
	return int64(slot)
}

// writeRun stores so many entries, which next gives in order.
func writeRun(entries int64, next func() (entry, error)) (_ *equalityRun, err error) {
	r := &equalityRun{entries: entries}
	if r.file, err = spill.Create(); err != nil {
		return nil, err
	}
	if err := r.fill(next); err != nil {
		r.file.Close()
		return nil, err
	}
	return r, nil
}

func (r *equalityRun) fill(next func() (entry, error)) (err error) {
	out := bufio.NewWriterSize(r.file, runBuffer)
	var e, empty entry
	var slot int64
	for range r.entries {
		if e, err = next(); err != nil {
			return err
		}
		for home := r.home(&e); slot < home; slot++ {
			_, _ = out.Write(empty[:]) // an error stays, and the next write returns it
		}
		if _, err := out.Write(e[:]); err != nil {
			return err
		}
		slot++
	}
	return out.Flush()
}

// find returns the sides of those files that have the digest of wanted. The buffer holds lastWindow entries.
func (r *equalityRun) find(wanted *entry, files map[equalityFile]sides, buffer []byte) (found sides, _ error) {
	offset := r.home(wanted) * entryBytes
	for window := firstWindow; ; window = min(2*window, lastWindow) {
		n, err := r.file.ReadAt(buffer[:window*entryBytes], offset)
		if err != nil && !errors.Is(err, io.EOF) {
			return 0, err
		}
		for at := 0; at < n; at += entryBytes {
			e := (*entry)(buffer[at:])
			order := bytes.Compare(e[:digestBytes], wanted[:digestBytes])
			if e.file() == 0 || order > 0 {
				return found, nil
			}
			if order == 0 {
				found |= files[e.file()]
			}
		}
		if offset += int64(n); err != nil {
			return found, nil
		}
	}
}

// runCursor reads a run's entries in order.
type runCursor struct {
	in   *bufio.Reader
	left int64
	at   entry
}

func (c *runCursor) advance() error {
	for c.left--; ; {
		if _, err := io.ReadFull(c.in, c.at[:]); err != nil || c.at.file() != 0 {
			return err
		}
	}
}

// cursorHeap has the cursor with the least entry first.
type cursorHeap []*runCursor

func (h cursorHeap) Len() int           { return len(h) }
func (h cursorHeap) Less(i, j int) bool { return bytes.Compare(h[i].at[:], h[j].at[:]) < 0 }
func (h cursorHeap) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *cursorHeap) Push(c any)        { *h = append(*h, c.(*runCursor)) }

func (h *cursorHeap) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}

// mergeRuns writes the entries of some runs as one. It leaves them as they are.
func mergeRuns(ctx context.Context, runs []*equalityRun) (*equalityRun, error) {
	var cursors cursorHeap
	var total int64
	for _, r := range runs {
		all := io.NewSectionReader(r.file, 0, 1<<62)
		c := &runCursor{in: bufio.NewReaderSize(all, runBuffer), left: r.entries}
		if err := c.advance(); err != nil {
			return nil, err
		}
		heap.Push(&cursors, c)
		total += r.entries
	}
	return writeRun(total, func() (entry, error) {
		least := cursors[0]
		e := least.at
		if least.left == 0 {
			heap.Pop(&cursors)
			return e, nil
		}
		if err := least.advance(); err != nil {
			return e, err
		}
		heap.Fix(&cursors, 0)
		return e, ctx.Err()
	})
}
