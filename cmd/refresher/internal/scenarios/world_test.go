package scenarios_test

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/refresher/refresher/cmd/refresher/internal/admin"
	"github.com/refresher/refresher/cmd/refresher/internal/asof"
	"github.com/refresher/refresher/cmd/refresher/internal/backfill"
	"github.com/refresher/refresher/cmd/refresher/internal/config"
	"github.com/refresher/refresher/cmd/refresher/internal/demo/feed"
	"github.com/refresher/refresher/cmd/refresher/internal/inspect"
	"github.com/refresher/refresher/cmd/refresher/internal/project"
	"github.com/refresher/refresher/cmd/refresher/internal/refresh"
	"github.com/refresher/refresher/cmd/refresher/internal/runner"
	"github.com/refresher/refresher/internal/store"
	"github.com/refresher/refresher/lake"
)

type object = map[string]any

// world is a lake and its configuration. Every command opens a new Project, so
// that nothing but the lake carries over, as between processes.
type world struct {
	*testing.T
	dir      string
	settings object
	tables   []object
	clock    func() time.Time
	feed     *feed.Feed
	// layouts are those of the sources, by name.
	layouts map[string]lake.Layout
}

func newWorld(t *testing.T) *world {
	t.Parallel()
	f := must(feed.Open())
	t.Cleanup(f.Close)
	return &world{T: t, dir: t.TempDir(), settings: object{}, feed: f, layouts: map[string]lake.Layout{}}
}

// must is for steps of a test's own setup.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (w *world) check(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) path(parts ...string) string {
	return filepath.Join(append([]string{w.dir, "warehouse"}, parts...)...)
}

// define adds or replaces a dynamic table.
func (w *world) define(name, sql string, keys ...object) {
	table := object{"name": name, "sql": sql}
	for _, more := range keys {
		maps.Copy(table, more)
	}
	if i := slices.IndexFunc(w.tables, func(other object) bool { return other["name"] == name }); i >= 0 {
		w.tables[i] = table
	} else {
		w.tables = append(w.tables, table)
	}
}

func (w *world) config() *config.Config {
	w.Helper()
	w.settings["tables"] = w.tables
	path := filepath.Join(w.dir, "config.yaml")
	w.check(os.WriteFile(path, must(json.MarshalIndent(w.settings, "", " ")), 0o644))
	c, err := config.Load(path, os.LookupEnv)
	w.check(err)
	return c
}

func (w *world) open() *project.Project {
	w.Helper()
	p, err := project.Open(w.Context(), w.config(), project.Surroundings{
		Clock: w.clock, Log: slog.New(slog.NewTextHandler(w.Output(), nil)),
	})
	w.check(err)
	return p
}

// set makes an ordinary table hold the rows of a query, in one snapshot.
func (w *world) set(name, sql string) {
	w.Helper()
	catalog, err := project.OpenCatalog(w.Context(), w.config())
	w.check(err)
	defer func() { w.check(catalog.Close()) }()
	parts := must(config.ParseName(name))
	_, err = w.feed.Set(w.Context(), catalog, feed.Table{
		Name: lake.Name{Namespace: parts[:len(parts)-1], Table: parts[len(parts)-1]}, SQL: sql, Layout: w.layouts[name],
	})
	w.check(err)
}

// numbers makes s.t a table of one column, id.
func (w *world) numbers(list string) {
	w.Helper()
	w.set("s.t", "select unnest(["+list+"]::bigint[]) as id")
}

type reports []refresh.Report

func (w *world) try(ctx context.Context, options runner.Options) (all reports) {
	w.Helper()
	p := w.open()
	defer p.Close()
	w.check(runner.Run(ctx, p, options, w.collect(&all)))
	return all
}

// whole is a backfill of tables, without a range.
func whole(tables ...string) backfill.Options {
	return backfill.Options{Options: runner.Options{Tables: tables}}
}

func (w *world) backfill(ctx context.Context, options backfill.Options) (all reports) {
	w.Helper()
	p := w.open()
	defer p.Close()
	w.check(backfill.Run(ctx, p, options, w.collect(&all)))
	return all
}

// run refreshes all tables, and expects their actions, separated by spaces.
func (w *world) run(actions string) reports {
	w.Helper()
	return w.expect(w.try(w.Context(), runner.Options{}), actions)
}

func (w *world) expect(all reports, actions string) reports {
	w.Helper()
	var got []string
	for _, report := range all {
		got = append(got, string(report.Action))
		if report.Action == refresh.Incremental && len(report.Recomputed) > 0 {
			w.Errorf("%s recomputed %v", report.Table, report.Recomputed)
		}
	}
	if strings.Join(got, " ") != actions {
		w.Fatalf("want the actions %q, got:\n%s", actions, must(json.MarshalIndent(all, "", " ")))
	}
	return all
}

// wantChange checks the rows that a refresh committed, and part of its reason.
func (w *world) wantChange(report refresh.Report, inserted, deleted int64, reason string) {
	w.Helper()
	if report.RowsInserted != inserted || report.RowsDeleted != deleted || !strings.Contains(report.Reason, reason) {
		w.Errorf("%s: got +%d -%d because %q, want +%d -%d because %q",
			report.Table, report.RowsInserted, report.RowsDeleted, report.Reason, inserted, deleted, reason)
	}
}

// rows returns a result as sorted rows, "1,a 2,NULL".
func (w *world) rows(sql string) string {
	w.Helper()
	p := w.open()
	defer p.Close()
	rows, err := queryRows(w.Context(), p, sql)
	w.check(err)
	return rows
}

func queryRows(ctx context.Context, p *project.Project, sql string) (string, error) {
	return queryRowsAsOf(ctx, p, sql, asof.Options{})
}

func queryRowsAsOf(ctx context.Context, p *project.Project, sql string, options asof.Options) (string, error) {
	query, err := inspect.NewQuery(ctx, p, sql, options)
	if err != nil {
		return "", err
	}
	defer query.Close()
	var rows []string
	err = query.Rows(ctx, func(values []*string, _ string) error {
		cells := make([]string, len(values))
		for i, value := range values {
			if cells[i] = "NULL"; value != nil {
				cells[i] = *value
			}
		}
		rows = append(rows, strings.Join(cells, ","))
		return nil
	})
	slices.Sort(rows)
	return strings.Join(rows, " "), err
}

func (w *world) want(sql, want string) {
	w.Helper()
	if got := w.rows(sql); got != want {
		w.Fatalf("%s\n got: %s\nwant: %s", sql, got, want)
	}
}

// wantCurrent compares each table with its query on the sources as they are now.
func (w *world) wantCurrent() {
	w.Helper()
	p := w.open()
	defer p.Close()
	for _, table := range w.config().Tables {
		got, err := queryRows(w.Context(), p, "from "+table.Name.String())
		w.check(err)
		want, err := queryRows(w.Context(), p, table.SQL.Text)
		w.check(err)
		if got != want {
			w.Fatalf("%s\n got: %.2000s\nwant: %.2000s", table.Name, got, want)
		}
	}
}

// verify compares each table with its query at its recorded snapshots.
func (w *world) verify() {
	w.Helper()
	p := w.open()
	defer p.Close()
	w.check(inspect.Verify(w.Context(), p, nil, 0, func(v inspect.Verification) {
		if v.Err != nil || !v.Equal() || v.Skipped != "" {
			w.Errorf("verify %s: %v %+v", v.Table, v.Err, v.Verdict)
		}
	}))
}

func (w *world) maintain(ctx context.Context, tables ...string) (all []admin.Maintenance) {
	w.Helper()
	p := w.open()
	defer p.Close()
	err := admin.Maintain(ctx, p, tables, func(m admin.Maintenance) { all = append(all, m) })
	if errors.Is(err, store.ErrInjected) {
		return []admin.Maintenance{{Err: err}}
	}
	w.check(err)
	return all
}

// files returns the sizes of the files below a folder, by path.
func (w *world) files(folder string) map[string]int64 {
	w.Helper()
	sizes := map[string]int64{}
	w.check(filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			sizes[path] = must(entry.Info()).Size()
		}
		return err
	}))
	return sizes
}

// readOnly fails the test if anything is written, even to the journal.
func (w *world) readOnly(ctx context.Context) context.Context {
	writes := func(call store.Call) bool { return call.Op == "write" || call.Op == "create" || call.Op == "delete" }
	return before(ctx, writes, func() { w.Error("something was written") })
}

// wantNoWrites fails if do adds, removes or resizes a file of the lake, outside the journal and
// the state folder's record of its catalog.
func (w *world) wantNoWrites(do func()) {
	w.Helper()
	files := func() map[string]int64 {
		all := w.files(w.path())
		maps.DeleteFunc(all, func(path string, _ int64) bool {
			return filepath.Base(filepath.Dir(path)) == "_journal" || filepath.Base(path) == "_catalog.json"
		})
		return all
	}
	before := files()
	do()
	if after := files(); !maps.Equal(before, after) {
		w.Errorf("the lake was written to: it had %d files, and has %d", len(before), len(after))
	}
}
