package scan

import (
	"context"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/iceberg-go"
	"golang.org/x/sync/errgroup"

	"github.com/refresher/refresher/internal/parquetio"
	"github.com/refresher/refresher/internal/store"
	"github.com/refresher/refresher/internal/wait"
	"github.com/refresher/refresher/lake/internal/damage"
)

// overlap is the number of metadata and delete files that are fetched at once.
const overlap = 16

// Files reads the files of tables, and keeps what it decoded, as far as the budget has room. It is safe
// for concurrent use.
type Files struct {
	// Bounds may be replaced before anything is read.
	Bounds *Bounds

	store   store.Store
	locate  func(recorded string) string
	parquet *parquetio.Reader

	lists     boundedCache[[]iceberg.ManifestFile]
	entries   boundedCache[[]*File]
	positions boundedCache[positionDeletes]
	deleted   boundedCache[[]int64]
	defaults  *cache[map[string]any]

	equalities   *equalityIndex
	deletedKeys  boundedCache[[][]arrow.Array]
	largeDeletes *wait.Lock
}

// NewFiles returns Files with nothing cached.
func NewFiles(s store.Store) *Files {
	return &Files{
		Bounds: &Bounds{},
		store:  s, locate: func(recorded string) string { return recorded },
		parquet: parquetio.NewReader(s),
		lists:   newBoundedCache(listBytes), entries: newBoundedCache(entriesBytes),
		positions: newBoundedCache(positionDeletes.bytes), deleted: newBoundedCache(positionsBytes),
		defaults:   &cache[map[string]any]{},
		equalities: &equalityIndex{}, deletedKeys: newBoundedCache(batchesBytes), largeDeletes: &wait.Lock{},
	}
}

// inParallel maps items to results, in order.
func inParallel[T, R any](ctx context.Context, items []T, load func(context.Context, T) (R, error)) ([]R, error) {
	results := make([]R, len(items))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(overlap)
	for i, item := range items {
		group.Go(func() (err error) {
			results[i], err = load(ctx, item)
			return err
		})
	}
	return results, group.Wait()
}

// open opens a Parquet file. whole says that most of it will be read.
func (f *Files) open(ctx context.Context, file *File, whole bool) (*parquetio.File, error) {
	location := f.locate(file.FilePath())
	if len(file.KeyMetadata()) > 0 {
		return nil, fmt.Errorf("%s: %w", location, ErrEncrypted)
	}
	if !file.is(iceberg.ParquetFile) {
		return nil, fmt.Errorf("%s is stored as %s, and only Parquet can be read: rewrite the table's files as Parquet",
			location, file.FileFormat())
	}
	opened, err := f.parquet.Open(ctx, parquetio.Object{
		Location: location, Size: file.FileSizeBytes(), FooterSize: file.footerSize(), Whole: whole,
		// Tables that other engines read have equality delete files with more keys than are recorded.
		Rows: file.statedRows(), MayHaveMore: file.isEquality(),
	})
	return opened, damage.OfParquet(err)
}

func only[T any](items []T, keep func(T) bool) []T {
	var kept []T
	for _, item := range items {
		if keep(item) {
			kept = append(kept, item)
		}
	}
	return kept
}

func isData(m iceberg.ManifestFile) bool { return m.ManifestContent() == iceberg.ManifestContentData }
