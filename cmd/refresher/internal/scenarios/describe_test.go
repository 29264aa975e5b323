package scenarios_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"strings"
	"testing"

	"github.com/apache/iceberg-go/table"

	"github.com/refresher/refresher/cmd/refresher/internal/config"
	"github.com/refresher/refresher/cmd/refresher/internal/project"
	"github.com/refresher/refresher/cmd/refresher/internal/runner"
	"github.com/refresher/refresher/lake"
)

// metadataOf reads a table's metadata file as another tool would.
func (w *world) metadataOf(name string) (metadata table.Metadata) {
	w.stored(name, func(t *lake.Table) {
		text := must(os.ReadFile(strings.TrimPrefix(t.MetadataLocation(), "file://")))
		metadata = must(table.ParseMetadataBytes(text))
	})
	return metadata
}

func (w *world) wantComments(name string, want map[string]string) {
	w.Helper()
	metadata, got := w.metadataOf(name), map[string]string{}
	if comment, has := metadata.Properties()["comment"]; has {
		got[""] = comment
	}
	schema := metadata.CurrentSchema()
	for id := range schema.HighestFieldID() + 1 {
		if field, found := schema.FindFieldByID(id); found && field.Doc != "" {
			path, _ := schema.FindColumnName(id)
			got[path] = field.Doc
		}
	}
	if !maps.Equal(got, want) {
		w.Errorf("the comments are %q, want %q", got, want)
	}
}

func TestEditingDescriptionsRebuildsNothing(t *testing.T) {
	w := newWorld(t)
	const sql = "select id, [{city: 'Oslo'}] as homes from s.t"
	describe := func(table string, columns ...string) {
		described := object{}
		for i := 0; i < len(columns); i += 2 {
			described[columns[i]] = object{"description": columns[i+1]}
		}
		w.define("m.t", sql, object{"description": table, "columns": described})
	}
	w.numbers("1, 2")
	describe("Numbers", "ID", "The number")
	w.define("m.reader", "from m.t")
	w.run("initial initial")
	w.wantComments("m.t", map[string]string{"": "Numbers", "id": "The number"})

	describe("Numbers at home", "homes.city", "Where")
	for _, report := range w.run("no_change no_change") {
		if report.RowsRead > 0 {
			t.Errorf("%s read %d rows", report.Table, report.RowsRead)
		}
	}
	w.wantComments("m.t", map[string]string{"": "Numbers at home", "homes.element.city": "Where"})
	w.wantNoWrites(func() { w.run("no_change no_change") })

	// This returns to the first schema, along with a change.
	describe("", "id", "The number")
	w.numbers("1, 2, 3")
	for _, report := range w.run("incremental incremental") {
		w.wantChange(report, 1, 0, "changed")
	}
	w.wantComments("m.t", map[string]string{"id": "The number"})

	describe("", "di", "A slip")
	w.refuses("run m.t", `the query has no column "di"`)
}

func TestImportedDescriptionsMayNameNoColumn(t *testing.T) {
	w := newWorld(t)
	w.numbers("1")
	w.define("m.t", "from s.t")
	c := w.config()
	c.Tables[0].Columns = map[string]config.Column{"gone": {Description: "Stale"}, "id": {Description: "The number"}}
	p := must(project.Open(w.Context(), c, project.Surroundings{}))
	defer p.Close()
	var all reports
	w.check(runner.Run(w.Context(), p, runner.Options{}, w.collect(&all)))
	w.expect(all, "initial")
	w.wantComments("m.t", map[string]string{"id": "The number"})
}

func TestTablesTellTheirQueryAndSources(t *testing.T) {
	w := newWorld(t)
	const sql = "select id from s.t where id::varchar <> '${PATH}'"
	w.numbers("1")
	w.define("m.t", sql)
	w.run("initial")
	w.numbers("1, 2")
	w.run("incremental")
	source := w.metadataOf("s.t")
	want := fmt.Sprintf(`[{"name":"s.t","format":"iceberg","table_id":"%s","snapshot_id":"%d"}]`,
		source.TableUUID(), source.CurrentSnapshot().SnapshotID)
	if got := w.metadataOf("m.t").CurrentSnapshot().Summary.Properties["refresher.sources"]; got != want {
		t.Errorf("the summary has the sources %s, want %s", got, want)
	}
	w.do("maintain")
	metadata := w.metadataOf("m.t")
	if got := metadata.Properties(); got["refresher.sql"] != sql || got["refresher.sources"] != want {
		t.Errorf("the properties are %v", got)
	}
	if strings.Contains(string(must(json.Marshal(metadata))), os.Getenv("PATH")) {
		t.Error("the metadata has the value of a variable")
	}
}
