package lake

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/refresher/refresher/internal/store"
)

// plant puts a month-old file in the table's folder, and returns a check that it is still there.
func (r *writeRig) plant(name string, contents []byte) (exists func() bool) {
	r.Helper()
	location, old := filepath.Join(r.config.Warehouse, "mart", "t", name), time.Now().AddDate(0, -1, 0)
	r.check(os.MkdirAll(filepath.Dir(location), 0o700))
	r.check(os.WriteFile(location, contents, 0o600))
	r.check(os.Chtimes(location, old, old))
	return func() bool {
		_, err := os.Stat(location)
		return err == nil
	}
}

// wantSpared checks that upkeep and Purge remove the table's files, and no others.
func (r *writeRig) wantSpared(others ...func() bool) {
	r.Helper()
	r.change(idRange(5, 7), 0)
	if report := r.maintain(Upkeep{Force: true, Now: muchLater()}); report.FilesDeleted == 0 {
		r.Errorf("the table's own files were not collected: %+v", report)
	}
	r.verify()
	c, head := r.open()
	r.check(c.Purge(r.Context(), head))
	for i, exists := range others {
		if !exists() {
			r.Errorf("file %d was deleted", i)
		}
	}
	if left := r.files(""); left != len(others) {
		r.Errorf("%d files are left", left)
	}
}

func TestUpkeepSparesFilesThatWereThereFirst(t *testing.T) {
	r := newWriteRig(t)
	theirs := r.plant("data/day=1/export.parquet", nil)
	r.change(idRange(0, 5))
	r.wantSpared(theirs)
}

func TestUpkeepSparesAnotherTableInItsFolder(t *testing.T) {
	other := newWriteRig(t)
	metadata, err := os.ReadFile(other.change(idRange(0, 1)).MetadataLocation())
	other.check(err)
	r := newWriteRig(t)
	r.change(idRange(0, 5))
	r.wantSpared(r.plant("data/00000-0-theirs.parquet", nil), r.plant("metadata/00000-theirs.metadata.json", metadata))
}

func TestUpkeepCollectsAFirstBuildThatDied(t *testing.T) {
	r := newWriteRig(t)
	// Without its metadata file, a first build is what a crash would leave of it.
	built := r.commit(plainRows(idRange(0, 3)))
	r.check(built.catalog.tables.Drop(t.Context(), built.entry))
	r.change(idRange(0, 5))
	r.wantSpared()
}

func TestColumnDroppedAndAddedAgainIsAChange(t *testing.T) {
	r := newWriteRig(t)
	schema := r.change(idRange(0, 3)).entry.Metadata.CurrentSchema()
	fields := schema.Fields()
	fields[1].ID = schema.HighestFieldID() + 1
	altered := r.asAnotherEngine(table.NewAddSchemaUpdate(iceberg.NewSchema(schema.ID+1, fields...)), table.NewSetCurrentSchemaUpdate(-1))
	a, err := r.prepare(t.Context(), plainRows(idRange(0, 3)), idRange(0, 3))
	r.check(err)
	if altered.Matches(r.layout) || !a.SchemaChanged() {
		t.Error("a column that lost its values passes for the one that was written")
	}
	mended, err := a.Commit(t.Context(), "p")
	if r.check(err); !mended.Matches(r.layout) || r.text() != `[[0,"v0"],[1,"v1"],[2,"v2"]]` {
		t.Errorf("the table does not match its layout, or has the rows %s", r.text())
	}
}

func TestStalledCommitDoesNotOutliveADrop(t *testing.T) {
	r := newWriteRig(t)
	head := r.change(idRange(0, 3))
	stalled, err := r.prepare(t.Context(), plainRows(idRange(3, 5)), nil)
	r.check(err)
	var revived *Table
	dropFirst := store.WithHook(t.Context(), func(_ context.Context, call store.Call, do func() error) error {
		if call.Op != "create" {
			return do()
		}
		r.check(head.catalog.Purge(t.Context(), head))
		defer func() { revived = r.head() }()
		return do()
	})
	if _, err := stalled.Commit(dropFirst, "p"); !errors.Is(err, ErrConflict) || r.head() != nil {
		t.Fatalf("got %v, and the table %v", err, r.head())
	}

	// A writer that is killed before it takes its version back leaves this.
	text, err := json.Marshal(revived.entry.Metadata)
	r.check(err)
	r.plant("metadata/"+filepath.Base(revived.MetadataLocation()), text)
	c, left := r.open()
	if r.check(c.Purge(t.Context(), left)); r.files("") != 0 {
		t.Errorf("a second drop left %d files", r.files(""))
	}
}
