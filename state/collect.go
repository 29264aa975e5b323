package state

import (
	"context"
	"fmt"
	"math"
	"path"
	"regexp"
	"strconv"
	"time"

	"github.com/refresher/refresher/internal/parquetio"
	"github.com/refresher/refresher/internal/store"
)

const (
	// grace is twice the age at which an attempt may no longer commit.
	grace = 72 * time.Hour
	// graceCommits leaves superseded files to whoever is still reading them.
	graceCommits = 16
)

// ownName matches the names that attempts use, and captures the sequence number.
var ownName = regexp.MustCompile(`^(\d{8,18})-[a-z2-7]{16}(\.json|-\d+-\d+\.parquet)$`)

// Collect deletes the files in a table's folder that current, the manifest of
// the table's head, does not need, and that no attempt can still commit: those
// made for a sequence number well below current's, and those older than three
// days. It returns their number. With no current manifest it deletes nothing.
func Collect(ctx context.Context, storage Storage, folder string, current *Manifest, now time.Time) (deleted int, err error) {
	if current == nil {
		return 0, nil
	}
	// Names are unique, and unlike locations have one spelling.
	needed := map[string]bool{path.Base(current.location): true}
	current.eachFile(func(location string, _ runFile) { needed[path.Base(location)] = true })
	return deleteWhere(ctx, storage, folder, func(object Object, sequence int64) bool {
		settled := sequence <= current.stored.Sequence-graceCommits || now.Sub(object.Modified) > grace
		return settled && !needed[path.Base(object.Location)]
	})
}

// Remove deletes all of a table's state.
func Remove(ctx context.Context, storage Storage, folder string) error {
	_, err := deleteWhere(ctx, storage, folder, func(Object, int64) bool { return true })
	return err
}

// deleteWhere never touches a file that an attempt did not write.
func deleteWhere(ctx context.Context, storage Storage, folder string, unwanted func(object Object, sequence int64) bool) (int, error) {
	objects, err := storage.List(ctx, folder)
	if err != nil {
		return 0, fmt.Errorf("list state: %w", err)
	}
	var doomed []string
	for _, object := range objects {
		if sequence, ours := sequenceOf(object.Location); ours && unwanted(object, sequence) {
			doomed = append(doomed, object.Location)
		}
	}
	if err := parquetio.DeleteAll(ctx, storage, doomed); err != nil {
		return 0, fmt.Errorf("delete unused state: %w", err)
	}
	return len(doomed), nil
}

// sequenceOf returns the sequence number of the attempt that wrote a file. That of
// an unfinished write is not known, so it may be yet to come.
func sequenceOf(location string) (sequence int64, ours bool) {
	name := ownName.FindStringSubmatch(path.Base(location))
	if name == nil {
		return math.MaxInt64, store.IsTemporary(location)
	}
	sequence, err := strconv.ParseInt(name[1], 10, 64)
	return sequence, err == nil
}
