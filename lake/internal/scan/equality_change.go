package scan

import (
	"context"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/refresher/refresher/internal/budget"
	"github.com/refresher/refresher/internal/parquetio"
)

// deletedKeyBytes is about what a key takes in a condition.
const deletedKeyBytes = 96

// differingKeys returns a condition that passes the rows that the equality deletes among changed remove, and
// whether there are any such deletes. If they do not share a key, it passes everything.
func (s *Source) differingKeys(ctx context.Context, changed []sidedFile) (condition, bool, error) {
	var files []*File
	var key *equalityKey
	for _, d := range only(changed, sidedFile.isEquality) {
		next, err := s.equalityKey(d.File)
		if err != nil || (key != nil && next != key) {
			return condition{}, true, err
		}
		files, key = append(files, d.File), next
	}
	if len(files) == 0 {
		return condition{}, false, nil
	}
	// Several data files are read at once. Where the share has no room for a condition for each, they share one.
	if conditionBytes(files)*int64(parquetio.Overlap()) > budget.Current().Keys {
		wanted, err := s.allDiffering.get(ctx, key.name,
			func() (condition, error) { return s.keysOf(ctx, s.changedWith(key), key) })
		return wanted, true, err
	}
	paths := make([]string, len(files))
	for i, f := range files {
		paths[i] = f.FilePath()
	}
	found, err := s.differing.get(ctx, strings.Join(paths, "\x00"), func() (sizedCondition, error) {
		wanted, err := s.keysOf(ctx, files, key)
		return sizedCondition{wanted, conditionBytes(files)}, err
	})
	return found.condition, true, err
}

type sizedCondition struct {
	condition
	bytes int64
}

func conditionBytes(deletes []*File) (bytes int64) {
	for _, d := range deletes {
		bytes += deletedKeyBytes*d.Count() + d.FileSizeBytes()
	}
	return bytes
}

// changedWith returns the equality delete files with some key that came or went for any data file that stayed.
func (s *Source) changedWith(key *equalityKey) (files []*File) {
	seen := map[string]bool{}
	for _, c := range s.changes {
		if c.live != both {
			continue
		}
		for _, d := range only(c.changedDeletes(), sidedFile.isEquality) {
			if seen[d.FilePath()] {
				continue
			}
			// A file whose key cannot be read fails for the data files that it reaches.
			if its, _ := s.equalityKey(d.File); its == key {
				files = append(files, d.File)
			}
			seen[d.FilePath()] = true
		}
	}
	return files
}

// keysOf returns a condition that passes the rows that some equality delete files remove.
func (t *Table) keysOf(ctx context.Context, deletes []*File, key *equalityKey) (condition, error) {
	emitAll := func(ctx context.Context, sink *parquetio.Sink) error {
		_, err := inParallel(ctx, deletes, func(ctx context.Context, d *File) (struct{}, error) {
			return struct{}{}, t.eachDeletedKey(ctx, d, key,
				func(columns []arrow.Array) error { return sink.Emit(ctx, columns, columns[0].Len()) })
		})
		return err
	}
	where, err := parquetio.ByKeys(func() (array.RecordReader, error) {
		return parquetio.Stream(ctx, schemaOf(key.columns), false, emitAll), nil
	})
	return newCondition(where, key.flat), err
}
