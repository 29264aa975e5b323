package landing

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/refresher/refresher/cmd/refresher/internal/config"
	"github.com/refresher/refresher/internal/kernel"
	"github.com/refresher/refresher/internal/sq"
	"github.com/refresher/refresher/internal/store"
	"github.com/refresher/refresher/internal/testkit/laketest"
	"github.com/refresher/refresher/internal/testkit/testenv"
	"github.com/refresher/refresher/lake"
)

func TestEveryCatalogHoldsRowsAndBookkeeping(t *testing.T) {
	for name, catalog := range map[string]func(r rig) config.Catalog{
		"warehouse": func(r rig) config.Catalog { return r.catalog },
		"sql":       sqlCatalog,
		"glue": func(r rig) config.Catalog {
			return config.Catalog{Type: "glue", Warehouse: r.path("lake"), Properties: testenv.Glue(r)}
		},
		"rest": func(r rig) config.Catalog {
			server := testenv.REST(r.T)
			return config.Catalog{Type: "rest", URI: server.URI, Warehouse: server.Warehouse,
				Properties: server.Properties}
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, keyed)
			r.catalog = catalog(r)
			r.withPurgedChanges()
			r.deliver("in/late.csv", "id,v,gone", "1,4,", "2,4,", "3,6,")
			r.wantRows(must(r.open().Preview(r.readOnly(), All)), "1,5 3,6")
			r.wantBookkeeping()
			table := must(r.options().Catalog.Resolve(t.Context(), []string{"raw", "f_landed"}))
			if table.Dynamic() || table.LandedSource() != "raw.f" || len(r.files("state")) > 0 {
				t.Errorf("dynamic: %v, source: %q, state: %v", table.Dynamic(), table.LandedSource(), r.files("state"))
			}
		})
	}
}

func sqlCatalog(r rig) config.Catalog {
	return config.Catalog{Type: "sql", URI: "sqlite:///" + r.path("catalog.db"), Warehouse: r.path("lake")}
}

func TestIdleRunOnlyLooks(t *testing.T) {
	r := newRig(t, appended)
	r.deliver("in/1.csv", "id", "1")
	r.land("1")
	l, counter := r.open(), &store.Counter{}
	l.Kernel = kernel.Options{TimeZone: "No/Kernel_Starts_With_This"}
	if must(l.Land(store.WithCounter(r.readOnly(), counter))); counter.Requests() > 5 {
		t.Errorf("%d requests", counter.Requests())
	}
}

func TestAnotherTableIsNeverWritten(t *testing.T) {
	r := newRig(t, appended)
	laketest.Create(t, r.path("lake/raw/f_landed"), laketest.Options{}, "id", "long")
	r.deliver("in/1.csv", "id", "1")
	_, err := r.open().Land(r.readOnly())
	r.wantError(err, "is another table", "landed_table")
	r.allowDeletes = true
	r.wantError(r.open().Drop(r.readOnly()), "is another table")
	r.with(appended + ", landed_table: bronze.f").land("1")
}

func TestFilesLevelOffAndAreDropped(t *testing.T) {
	r := newRig(t, keyed)
	r.withPurgedChanges()
	r.deliver("in/2.csv", "id,v,gone", "1,1,")
	var most [2]int
	for i := range 100 {
		// A touched file makes a commit, and needs no kernel.
		r.check(os.Chtimes(r.path("in/2.csv"), time.Time{}, time.Unix(int64(i), 0)))
		r.check(r.try())
		files := r.files("lake")
		most[i/50] = max(most[i/50], len(files))
		if i%10 == 0 {
			// Snapshots are as old as storage says.
			for _, name := range files {
				r.check(os.Chtimes(name, time.Time{}, time.Now().Add(-48*time.Hour)))
			}
		}
	}
	if most[1] > most[0]+10 {
		t.Errorf("the table had up to %d files, and later %d", most[0], most[1])
	}
	r.wantBookkeeping()
	r.allowDeletes = true
	r.check(r.open().Drop(t.Context()))
	for _, name := range r.files("lake") {
		if !strings.Contains(name, "version-dropped") {
			t.Errorf("the drop left %s", name)
		}
	}
}

func TestDropKeepsWhatFilesCannotGiveAgain(t *testing.T) {
	r := newRig(t, appended+", on_replaced: read")
	r.deliver("in/1.csv", "id", "1", "2")
	r.deliver("in/2.csv", "id", "3")
	r.land("1 2 3")
	r.check(r.open().Drop(t.Context()))
	if err := r.open().Drop(t.Context()); !errors.Is(err, lake.ErrNotFound) {
		t.Errorf("a second drop gives %v", err)
	}
	r.land("1 2 3")
	r.deliver("in/2.csv", "id", "4")
	r.wantError(r.open().Drop(r.readOnly()), "1 row: (3,)")
	r.land("1 2 3 4")
	r.wantError(r.open().Drop(r.readOnly()), "1 row: (3,)")
	r.remove("in/1.csv")
	undefined := r.with("name: raw.other, location: other")
	for _, l := range []*Landing{r.open(), undefined.find("raw.f"), undefined.find("raw.f_landed")} {
		r.wantError(l.Drop(r.readOnly()), "3 rows, such as (1,); (2,); (3,)", "--allow-deletes")
	}
	r.allowDeletes = true
	r.check(r.open().Drop(t.Context()))
	r.land("4")
}

func TestColumnsLoseNoValuesUnasked(t *testing.T) {
	r := newRig(t, appended+", columns: {id: int, code: text}")
	r.deliver("in/1.csv", "id,code", "1,7", "2,x")
	r.land("1,7 2,x")
	r.remove("in")
	r.with(appended + ", columns: {id: int}").land("1,7 2,x")
	r.source = appended + ", columns: {code: int}"
	r.wantError(r.try(), "alter its value in 1 row: x")
	r.allowDeletes = true
	r.land("1,7 2,(null)")
}

// replaceIn edits the one file below the warehouse that has a text, and returns its checksums.
func (r rig) replaceIn(from, to string) (was, is string) {
	for _, name := range r.files("lake") {
		if before := must(os.ReadFile(name)); strings.Contains(string(before), from) {
			after := []byte(strings.ReplaceAll(string(before), from, to))
			r.check(os.WriteFile(name, after, 0o644))
			return fmt.Sprintf("%x", sha256.Sum256(before)), fmt.Sprintf("%x", sha256.Sum256(after))
		}
	}
	panic("no file has " + from)
}

func TestDamagedOrNewerBookkeepingIsRefused(t *testing.T) {
	r := newRig(t, keyed)
	r.withPurgedChanges()
	was, is := r.replaceIn(`"version":2,"snapshot_id"`, `"version":3,"snapshot_id"`)
	r.wantError(r.try(), "fails its checksum", "the rows stay in raw.f_landed")
	r.wantError(r.open().Drop(r.readOnly()), "2 rows")
	r.replaceIn(was, is)
	r.wantError(r.try(), "has version 3, and this build knows 2")
}

func TestPageLargerThanTheKernelIsLandedPaged(t *testing.T) {
	if testenv.LongOnly(t); !kernel.CanPage() {
		t.Skip("there is no paged memory on this system")
	}
	r := newRig(t, appended)
	writer := must(kernel.Open(kernel.Options{}))
	defer writer.Close()
	written := writer.Scratch() + "/long.parquet"
	r.check(writer.Run(t.Context(), sq.F("COPY (SELECT i AS id, i || repeat('x', 1 << 20) AS v FROM range(30) r(i)) TO %s",
		sq.String(written))))
	r.check(os.MkdirAll(r.path("in"), 0o750))
	r.check(os.WriteFile(r.path("in/long.parquet"), must(os.ReadFile(written)), 0o600))
	l := r.open()
	l.Kernel.MemoryLimit = 16 << 20
	if rows := must(l.Land(t.Context())).Size(); rows != 30 || !l.Kernel.Paged {
		t.Errorf("landed %d rows, paged: %v", rows, l.Kernel.Paged)
	}
}
