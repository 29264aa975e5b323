package scan

import (
	"context"

	"github.com/apache/iceberg-go"

	"github.com/refresher/refresher/lake/internal/deltalog"
)

// loggedFile describes a Delta table's data file, or the deletion vector of one,
// as a manifest would. Pruning goes by the log, so it has no metrics.
type loggedFile struct {
	file    *deltalog.File
	version *deltalog.Version
	vector  bool
}

func (f loggedFile) asFile() *File { return &File{DataFile: f, logged: &f} }

func (f loggedFile) deleted(ctx context.Context) (positionDeletes, error) {
	positions, err := f.version.Deleted(ctx, f.file)
	content := positionDeletes{}
	content.add(f.file.Location, positions)
	return content, err
}

func (f loggedFile) ContentType() iceberg.ManifestEntryContent {
	if f.vector {
		return iceberg.EntryContentPosDeletes
	}
	return iceberg.EntryContentData
}

// FilePath is only a name in the case of a vector, which may lie in the log itself.
func (f loggedFile) FilePath() string {
	if f.vector {
		return f.file.Location + "#" + f.file.Vector.ID()
	}
	return f.file.Location
}

func (f loggedFile) Count() int64 {
	if f.vector {
		return f.file.Vector.Count()
	}
	return rowsIn(f.file)
}

func (f loggedFile) FileSizeBytes() int64             { return f.file.Size }
func (loggedFile) FileFormat() iceberg.FileFormat     { return iceberg.ParquetFile }
func (loggedFile) Partition() map[int]any             { return nil }
func (loggedFile) ColumnSizes() map[int]int64         { return nil }
func (loggedFile) ValueCounts() map[int]int64         { return nil }
func (loggedFile) NullValueCounts() map[int]int64     { return nil }
func (loggedFile) NaNValueCounts() map[int]int64      { return nil }
func (loggedFile) DistinctValueCounts() map[int]int64 { return nil }
func (loggedFile) LowerBoundValues() map[int][]byte   { return nil }
func (loggedFile) UpperBoundValues() map[int][]byte   { return nil }
func (loggedFile) KeyMetadata() []byte                { return nil }
func (loggedFile) SplitOffsets() []int64              { return nil }
func (loggedFile) EqualityFieldIDs() []int            { return nil }
func (loggedFile) SortOrderID() *int                  { return nil }
func (loggedFile) SpecID() int32                      { return 0 }
func (loggedFile) FirstRowID() *int64                 { return nil }
func (loggedFile) ReferencedDataFile() *string        { return nil }
func (loggedFile) ContentOffset() *int64              { return nil }
func (loggedFile) ContentSizeInBytes() *int64         { return nil }
