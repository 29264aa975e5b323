package shards

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/refresher/refresher/cmd/refresher/internal/journal"
	"github.com/refresher/refresher/cmd/refresher/internal/project"
	"github.com/refresher/refresher/delta"
	"github.com/refresher/refresher/internal/parquetio"
	"github.com/refresher/refresher/internal/store"
	"github.com/refresher/refresher/lake"
	"github.com/refresher/refresher/planner"
)

const (
	splitVersion = 1
	splitSuffix  = ".json"
	// mostSetbacks is how often a split may fail for no known reason before it is given up.
	mostSetbacks = 3
)

// Split is all that the shards of one refresh must agree on. Its JSON is a stored format.
type Split struct {
	Version int    `json:"version"`
	ID      string `json:"id"`
	// Started is by the host's clock. No file of a shard is older.
	Started time.Time `json:"started"`

	// Rebuild is false of an incremental refresh.
	Rebuild  bool             `json:"rebuild"`
	Reason   string           `json:"reason"`
	Fallback journal.Fallback `json:"fallback,omitempty"`
	// MostChanged is the size of a change at which an incremental refresh gives up.
	MostChanged int64     `json:"most_changed,omitempty"`
	Clock       time.Time `json:"clock"`
	DataTime    time.Time `json:"data_time"`
	// Positions has the snapshot of each of the plan's inputs.
	Positions []json.RawMessage `json:"positions"`

	Site lake.Site `json:"site"`
	// Key and Column are those of a [planner.Split].
	Key      string         `json:"key"`
	Column   string         `json:"column,omitempty"`
	Division delta.Division `json:"division"`
	// Processes is the size of the job that made it.
	Processes int `json:"processes"`

	storage  store.Store
	location string
}

// Locate names the split of some work for the commit with a sequence number. The work is a text that has all
// which decides a table's rows and files, apart from the clock and the snapshots of its sources.
func Locate(folder string, sequence int64, work string) string {
	digest := project.Digest(fmt.Sprint(planner.Version, work))
	return store.Join(folder, fmt.Sprintf("%08d-%s%s", sequence, digest[:32], splitSuffix))
}

// Load returns nil if there is no split at a location that this release can use.
func Load(ctx context.Context, storage store.Store, location string) (*Split, error) {
	data, err := storage.Read(ctx, location)
	if errors.Is(err, store.ErrNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("look for shards that are done: %w", err)
	}
	s := &Split{storage: storage, location: location}
	if project.DecodeVersioned(data, splitVersion, s) != nil || s.ID == "" {
		return nil, storage.Delete(ctx, location)
	}
	return s, nil
}

// Publish stores a new split. If another process came first, it returns that one's, as Load does.
func (s *Split) Publish(ctx context.Context, storage store.Store, location string) (*Split, error) {
	s.Version, s.ID, s.storage, s.location = splitVersion, strings.ToLower(rand.Text()), storage, location
	data, err := json.Marshal(s)
	if err == nil {
		err = storage.Create(ctx, location, data)
	}
	if errors.Is(err, store.ErrExists) {
		return Load(ctx, storage, location)
	}
	return s, err
}

// In returns a location in the split's own folder.
func (s *Split) In(names ...string) string {
	return store.Join(strings.TrimSuffix(s.location, splitSuffix)+"-"+s.ID, names...)
}

// Exchange is the folder of the runs that the pieces of all exchanges store.
func (s *Split) Exchange() string { return s.In("exchange") }

// DeleteExchange removes those runs, which are as large as the sources.
func (s *Split) DeleteExchange(ctx context.Context) error {
	objects, err := s.storage.List(ctx, s.Exchange())
	if err != nil {
		return err
	}
	return deleteAll(ctx, s.storage, objects)
}

// Verdict is what becomes of the files of a split's shards.
type Verdict string

// The verdicts.
const (
	Commit  Verdict = "commit"
	Discard Verdict = "discard"
)

// Decide gives the split a verdict unless it has one, and reports whether that is the one asked for.
func (s *Split) Decide(ctx context.Context, verdict Verdict) (bool, error) {
	err := s.storage.Create(ctx, s.In("verdict"), []byte(verdict))
	if !errors.Is(err, store.ErrExists) {
		return err == nil, err
	}
	given, err := s.storage.Read(ctx, s.In("verdict"))
	return Verdict(given) == verdict, err
}

// Withdraw keeps later refreshes from finding the split. If another has just taken its place, that one is lost
// to them too, which costs only work.
func (s *Split) Withdraw(ctx context.Context) error { return s.storage.Delete(ctx, s.location) }

// Setback records a failure that may not last, and reports whether there have been too many.
func (s *Split) Setback(ctx context.Context) (tooMany bool) {
	_ = store.Put(ctx, s.storage, s.In("setbacks", rand.Text()), nil) // If storage is down, it is no setback.
	setbacks, _ := s.storage.List(ctx, s.In("setbacks"))
	return len(setbacks) >= mostSetbacks
}

func deleteAll(ctx context.Context, storage store.Store, objects []store.Object) error {
	locations := make([]string, len(objects))
	for i, object := range objects {
		locations[i] = object.Location
	}
	return parquetio.DeleteAll(ctx, storage, locations)
}
