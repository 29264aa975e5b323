package state

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/refresher/refresher/delta/zset"
	"github.com/refresher/refresher/internal/parquetio"
	"github.com/refresher/refresher/internal/store"
)

// A run is merged into a new one unless it has more than mergeRatio times its
// rows. Runs of up to tinyRun rows always are: a request costs more than they do.
const (
	mergeRatio = 2
	tinyRun    = 256
)

// Attempt is the state of one refresh: its base, with the changes made so far.
// It is safe for concurrent use.
type Attempt struct {
	reader   *parquetio.Reader
	uploads  *parquetio.Uploads
	prefix   string
	sequence int64
	// scratch is as in [parquetio.WriteOptions].
	scratch  int64
	runs     atomic.Int64
	rowsRead atomic.Int64

	mu           sync.Mutex
	arrangements map[string]arrangement
}

var _ zset.State = (*Attempt)(nil)

// Begin starts an attempt from base, or from nothing if base is nil. Sequence is
// the sequence number of the commit that the attempt is for. It must be one that
// can be committed only once, and only above all earlier ones: [Collect] relies
// on that.
func Begin(storage Storage, folder string, base *Manifest, sequence int64) *Attempt {
	a := &Attempt{
		reader:       parquetio.NewReader(storage),
		uploads:      parquetio.NewUploads(storage),
		prefix:       newPrefix(folder, sequence),
		sequence:     sequence,
		arrangements: map[string]arrangement{},
	}
	if base != nil {
		maps.Copy(a.arrangements, base.stored.Arrangements)
	}
	return a
}

// BeginScratch starts an attempt that is never committed. Its runs are written once and read once, in stretches of
// about so many rows that have the same keys.
func BeginScratch(storage Storage, folder string, stretch int64) *Attempt {
	// A reader decodes the whole row groups at both ends of its stretch.
	const groupsPerStretch, least, most = 4, 512, 32 << 10
	a := Begin(storage, folder, nil, 0)
	a.scratch = min(max(stretch/groupsPerStretch, least), most)
	return a
}

// newPrefix returns the start of the locations of one attempt's files.
func newPrefix(folder string, sequence int64) string {
	return store.Join(folder, fmt.Sprintf("%08d-%s", sequence, strings.ToLower(rand.Text()[:16])))
}

func (a *Attempt) arrangement(name string) arrangement {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.arrangements[name]
}

// Rows implements [zset.State].
func (a *Attempt) Rows(ctx context.Context, name string, where zset.Filter) (array.RecordReader, error) {
	return a.read(ctx, a.arrangement(name), where)
}

// Size implements [zset.State].
func (a *Attempt) Size(name string) (rows int64) {
	for _, run := range a.arrangement(name).Runs {
		rows += run.rows()
	}
	return rows
}

// RowsRead implements [zset.State].
func (a *Attempt) RowsRead() int64 { return a.rowsRead.Load() }

// Take implements [zset.State].
func (a *Attempt) Take(ctx context.Context, name string, incoming int64) (array.RecordReader, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	kept := a.arrangements[name]
	keep := len(kept.Runs)
	for incoming > 0 && keep > 0 {
		count, size := newest(kept.Runs[:keep])
		if size > max(mergeRatio*incoming, tinyRun) {
			break
		}
		keep, incoming = keep-count, incoming+size
	}
	rows, err := a.read(ctx, arrangement{Schema: kept.Schema, Runs: kept.Runs[keep:]}, zset.Filter{})
	if rows != nil {
		kept.Runs = kept.Runs[:keep]
		a.arrangements[name] = kept
	}
	return rows, err
}

// Add implements [zset.State].
func (a *Attempt) Add(ctx context.Context, name string, keys int, rows array.RecordReader) error {
	schema, err := a.arrangement(name).schemaFor(rows.Schema())
	if err != nil {
		return fmt.Errorf("add to arrangement %q: %w", name, err)
	}
	added, err := a.writeRun(ctx, keys, rows)
	if err != nil {
		return fmt.Errorf("add to arrangement %q: %w", name, err)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	// Clipped, because the base's manifest shares the slice.
	runs := slices.Clip(a.arrangements[name].Runs)
	if len(runs) > 0 {
		added.After = runs[len(runs)-1].Through
	}
	if len(added.Files) > 0 {
		runs = append(runs, added)
	}
	a.arrangements[name] = arrangement{Schema: schema, Runs: runs}
	return nil
}

// Drop implements [zset.State].
func (a *Attempt) Drop(name string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.arrangements, name)
}

// Finish stores the manifest, with the caller's record in it, and returns the
// pointer to commit.
func (a *Attempt) Finish(ctx context.Context, record []byte) (pointer string, err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	maps.DeleteFunc(a.arrangements, func(_ string, kept arrangement) bool { return len(kept.Runs) == 0 })
	data, err := storedManifest{
		Version: versionFor(a.arrangements), Sequence: a.sequence, Arrangements: a.arrangements,
	}.encode(record)
	location := a.prefix + ".json"
	if err == nil {
		err = a.uploads.Put(ctx, location, data)
	}
	if err == nil {
		err = a.uploads.Wait()
	}
	if err != nil {
		return "", fmt.Errorf("write state manifest: %w", err)
	}
	return pointerTo(location, data), nil
}

// Abort deletes the attempt's files, as far as it can. Call it only when the
// pointer is certain never to be committed.
func (a *Attempt) Abort(ctx context.Context) { a.uploads.Discard(ctx) }
