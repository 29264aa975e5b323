package upkeep

import (
	"context"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/apache/iceberg-go/table"
	"golang.org/x/sync/errgroup"

	"github.com/refresher/refresher/internal/parquetio"
	"github.com/refresher/refresher/internal/store"
	"github.com/refresher/refresher/lake/internal/catalog"
	"github.com/refresher/refresher/lake/internal/scan"
	"github.com/refresher/refresher/lake/internal/write"
)

const parallelReads = 8

// tableFile matches, below a table's folder, the places where writers put its
// files. It leaves out the catalog's own files, and those of a table whose folder
// happens to lie inside this one.
var tableFile = regexp.MustCompile(`^(data/([^/]+=[^/]*/)*[^/]+\.(parquet|puffin)|metadata/[^/]+\.(avro|stats|puffin))$`)

// sweep deletes the files that no snapshot refers to, and that none ever will.
func sweep(ctx context.Context, files *scan.Files, t *catalog.Table, now time.Time) (int, error) {
	if !collectsGarbage(t.Metadata) {
		return 0, nil
	}
	reachable, err := reachableNames(ctx, files, t.Metadata)
	if err != nil {
		return 0, err
	}
	return deleteWhere(ctx, t, func(object store.Object) bool {
		sequence, ours := write.SequenceOf(t.Metadata, object.Location)
		settled := ours && sequence <= t.Metadata.LastSequenceNumber() || now.Sub(object.Modified) > write.Grace
		return settled && !reachable[path.Base(object.Location)]
	})
}

// Purge drops a table and deletes its files. The entry goes first, so that a crash
// leaves stray files rather than a table that cannot be read.
func Purge(ctx context.Context, base write.Base) error {
	t := base.Table
	if write.CheckHome(t) != nil || !collectsGarbage(t.Metadata) {
		// The files may be another table's too.
		return base.Catalog.Drop(ctx, t)
	}
	// A table too damaged to be read can still be dropped. Our files are then known by name.
	reachable, _ := reachableNames(ctx, base.Files, t.Metadata)
	if err := base.Catalog.Drop(ctx, t); err != nil {
		return err
	}
	// A new table of the same name may already be writing to the folder.
	_, err := deleteWhere(ctx, t, func(object store.Object) bool {
		_, ours := write.SequenceOf(t.Metadata, object.Location)
		return ours || reachable[path.Base(object.Location)] || base.Clock().Sub(object.Modified) > write.Grace
	})
	if err != nil {
		return err
	}
	return parquetio.DeleteAll(ctx, t.Store, metadataFiles(t))
}

// metadataFiles lists the versions that a sql, REST or Glue catalog leaves behind.
// Those of a warehouse, named v1 and so on, went with the entry, and their names
// may be in use again.
func metadataFiles(t *catalog.Table) []string {
	if strings.HasPrefix(path.Base(t.MetadataLocation), "v") {
		return nil
	}
	locations := []string{t.MetadataLocation}
	for previous := range t.Metadata.PreviousFiles() {
		locations = append(locations, previous.MetadataFile)
	}
	folder := store.Canonical(store.Join(t.Metadata.Location(), "metadata")) + "/"
	return slices.DeleteFunc(locations, func(location string) bool { return !strings.HasPrefix(store.Canonical(location), folder) })
}

func collectsGarbage(metadata table.Metadata) bool {
	return !strings.EqualFold(metadata.Properties()[table.GCEnabledKey], "false")
}

func deleteWhere(ctx context.Context, t *catalog.Table, unwanted func(store.Object) bool) (int, error) {
	folder := strings.TrimRight(t.Metadata.Location(), "/")
	objects, err := t.Store.List(ctx, folder)
	if err != nil {
		return 0, err
	}
	var doomed []string
	for _, object := range objects {
		if tableFile.MatchString(strings.TrimPrefix(object.Location, folder+"/")) && unwanted(object) {
			doomed = append(doomed, object.Location)
		}
	}
	return len(doomed), parquetio.DeleteAll(ctx, t.Store, doomed)
}

// reachableNames returns the base names of the files that the metadata leads to.
// A location has many spellings, and mistaking one would delete a live file.
func reachableNames(ctx context.Context, files *scan.Files, metadata table.Metadata) (map[string]bool, error) {
	var mu sync.Mutex
	names := map[string]bool{}
	mark := func(location string) {
		mu.Lock()
		defer mu.Unlock()
		names[path.Base(location)] = true
	}
	for statistics := range metadata.Statistics() {
		mark(statistics.StatisticsPath)
	}
	for statistics := range metadata.PartitionStatistics() {
		mark(statistics.StatisticsPath)
	}
	readers, ctx := errgroup.WithContext(ctx)
	readers.SetLimit(parallelReads)
	var seen sync.Map
	for _, snapshot := range metadata.Snapshots() {
		mark(snapshot.ManifestList)
		readers.Go(func() error {
			manifests, err := files.Manifests(ctx, &snapshot)
			for _, manifest := range manifests {
				if _, repeated := seen.LoadOrStore(manifest.FilePath(), true); repeated {
					continue
				}
				mark(manifest.FilePath())
				entries, err := files.Entries(ctx, manifest)
				if err != nil {
					return err
				}
				for _, entry := range entries {
					mark(entry.FilePath())
				}
			}
			return err
		})
	}
	return names, readers.Wait()
}
