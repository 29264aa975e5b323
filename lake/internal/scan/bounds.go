package scan

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/apache/iceberg-go"

	"github.com/refresher/refresher/internal/parquetio/filter"
	"github.com/refresher/refresher/internal/store"
)

// A manifest list has bounds for partitions only, so a lookup by any other column has to
// read every manifest. A manifest never changes, so the bounds of its files together can be
// kept from one run to the next, in one object for each table.
const (
	// boundsVersion is raised whenever File.stats may give other bounds.
	boundsVersion = 2
	// manyManifests is a number of requests that is worth one more, to read or write that object.
	manyManifests = 32
	// longestBound keeps long text out of it.
	longestBound = 128
)

// Bounds is a cache of the bounds of manifests. The zero value keeps none. It is safe for concurrent use.
type Bounds struct {
	mu     sync.Mutex
	store  store.Store
	folder string
	// tables are by the location of their object.
	tables map[string]*tableBounds
}

// tableBounds has those of one table's manifests, by manifest and then by column.
type tableBounds struct {
	sync.Mutex
	loaded    bool
	manifests map[string]map[string]filter.Stats
	// listed has the manifests of the snapshots that were read, and learnt counts those that gained bounds.
	listed map[string]bool
	learnt int
}

// KeepIn starts to use the bounds in a folder.
func (b *Bounds) KeepIn(s store.Store, folder string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.store, b.folder, b.tables = s, folder, map[string]*tableBounds{}
}

// of returns the bounds of the table at a location, or nil if none are kept.
func (b *Bounds) of(ctx context.Context, table string) *tableBounds {
	b.mu.Lock()
	if b.store == nil {
		b.mu.Unlock()
		return nil
	}
	from, location := b.store, store.Join(b.folder, digest(table))
	if b.tables[location] == nil {
		b.tables[location] = &tableBounds{listed: map[string]bool{}}
	}
	t := b.tables[location]
	b.mu.Unlock()

	t.Lock()
	defer t.Unlock()
	if !t.loaded {
		data, _ := from.Read(ctx, location) // whatever is amiss, the manifests are read instead
		t.loaded, t.manifests = true, decodeBounds(data)
	}
	return t
}

// Save stores the bounds of the tables for which many were learnt, less those of manifests that are gone.
func (b *Bounds) Save(ctx context.Context) (failures error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for location, t := range b.tables {
		t.Lock()
		if t.learnt >= manyManifests {
			maps.DeleteFunc(t.manifests, func(name string, _ map[string]filter.Stats) bool { return !t.listed[name] })
			data, err := encodeBounds(t.manifests)
			if t.learnt = 0; err == nil {
				err = store.Put(ctx, b.store, location, data)
			}
			failures = errors.Join(failures, err)
		}
		t.Unlock()
	}
	return failures
}

// The object is a line with the version and a checksum of the rest, and then JSON.
func boundsHeader(body []byte) []byte {
	return fmt.Appendf(nil, "%d %x", boundsVersion, sha256.Sum256(body))
}

func encodeBounds(manifests map[string]map[string]filter.Stats) ([]byte, error) {
	body, err := json.Marshal(manifests)
	return slices.Concat(boundsHeader(body), []byte("\n"), body), err
}

// decodeBounds takes an object that is damaged, or of another version, for an empty one.
func decodeBounds(data []byte) (manifests map[string]map[string]filter.Stats) {
	header, body, _ := bytes.Cut(data, []byte("\n"))
	if !bytes.Equal(header, boundsHeader(body)) || json.Unmarshal(body, &manifests) != nil || manifests == nil {
		return map[string]map[string]filter.Stats{}
	}
	return manifests
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:16])
}

// boundsKey has the column's type too, since that decides how bounds are decoded.
func (c column) boundsKey() string { return fmt.Sprint(c.ID, " ", c.arrow) }

// dataFiles returns the data files that may have wanted rows. It learns the
// bounds of the columns that are tested or read, in the manifests that it has to fetch.
func (t icebergFormat) dataFiles(
	ctx context.Context, manifests []iceberg.ManifestFile, wanted condition,
) ([]*File, error) {
	candidates := only(manifests, func(m iceberg.ManifestFile) bool {
		return isData(m) && wanted.mayMatchManifest(t.Table, m)
	})
	columns := only(slices.Concat(wanted.columns, wanted.read), func(c column) bool {
		return filter.Comparable(c.arrow, c.arrow)
	})
	var known *tableBounds
	if len(candidates) >= manyManifests && len(columns) > 0 {
		known = t.files.Bounds.of(ctx, t.files.locate(t.metadata.Location()))
	}
	if known == nil {
		return t.matchingFiles(ctx, candidates, wanted, func(iceberg.ManifestFile, []*File) {})
	}
	name := func(m iceberg.ManifestFile) string {
		return digest(fmt.Sprint(t.files.locate(m.FilePath()), m.Length()))
	}
	known.Lock()
	for _, m := range manifests {
		known.listed[name(m)] = true
	}
	candidates = only(candidates, func(m iceberg.ManifestFile) bool {
		bounds := known.manifests[name(m)]
		return wanted.mayMatch(func(c column) filter.Stats { return bounds[c.boundsKey()] })
	})
	known.Unlock()
	return t.matchingFiles(ctx, candidates, wanted,
		func(m iceberg.ManifestFile, files []*File) { known.learn(name(m), files, columns) })
}

// matchingFiles shows see all the files of each manifest, and holds on only to those that may have wanted rows.
func (t icebergFormat) matchingFiles(
	ctx context.Context, manifests []iceberg.ManifestFile, wanted condition, see func(iceberg.ManifestFile, []*File),
) ([]*File, error) {
	matching, err := inParallel(ctx, manifests, func(ctx context.Context, m iceberg.ManifestFile) ([]*File, error) {
		files, err := t.files.Entries(ctx, m)
		if err != nil {
			return nil, err
		}
		see(m, files)
		return only(files, func(f *File) bool { return wanted.mayMatchFile(t.Table, f) }), nil
	})
	return slices.Concat(matching...), err
}

// learn records the bounds of some columns in all of a manifest's files.
func (t *tableBounds) learn(manifest string, files []*File, columns []column) {
	t.Lock()
	defer t.Unlock()
	if t.manifests[manifest] == nil {
		t.manifests[manifest] = map[string]filter.Stats{}
	}
	bounds := t.manifests[manifest]
	had := len(bounds)
	for _, c := range columns {
		if _, has := bounds[c.boundsKey()]; has || len(files) == 0 {
			continue
		}
		all := files[0].stats(c.ID, c.arrow)
		for _, f := range files[1:] {
			all = all.Union(f.stats(c.ID, c.arrow))
		}
		if all.Min != nil && len(all.Min.Bytes) > longestBound || all.Max != nil && len(all.Max.Bytes) > longestBound {
			all.Min, all.Max = nil, nil
		}
		bounds[c.boundsKey()] = all
	}
	if len(bounds) > had {
		t.learnt++
	}
}
