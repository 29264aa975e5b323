package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/refresher/refresher/internal/sq"
)

const (
	filesWorkload    = "files"
	fileRowsPerScale = 3_000_000
)

const filesConfig = `
memory_limit: %s
sources:
  - {name: raw.events, type: files, location: ./in, mode: %s}
tables:
  - name: mart.kinds
    sql: select kind, count(*) as events, sum(user_id) as users, max(trace) as trace from raw.events group by kind
`

const kindsDigest = `SELECT md5(string_agg(concat_ws(' ', kind, events, users, trace), ',' ORDER BY kind)) FROM `

// filesTrial is a folder of files in one format, and a lake that has it as a source in one mode.
type filesTrial struct {
	*options
	format, mode, folder string
	events               eventLog
}

// runFiles returns a series for each format and mode. --tables names formats.
func runFiles(ctx context.Context, o *options) (all []*series, err error) {
	for _, format := range []string{"csv", "json", "parquet"} {
		if len(o.tables) > 0 && !slices.Contains(o.tables, format) {
			continue
		}
		for _, mode := range []string{"append", "mirror"} {
			folder := filepath.Join(o.work, "lakes", strings.Join([]string{filesWorkload, format, mode}, "-"))
			s, failure := filesTrial{o, format, mode, folder, eventLog(portion(fileRowsPerScale, o.scale))}.run(ctx)
			if failure != nil {
				err = errors.Join(err, fmt.Errorf("%s: %w", s.Title, failure))
			} else {
				all = append(all, s)
			}
		}
	}
	return all, err
}

func (t filesTrial) run(ctx context.Context) (s *series, err error) {
	const share = 0.001
	s = &series{
		Workload: filesWorkload, Scale: t.scale, Store: onFolder, MemoryLimit: cmp.Or(t.memoryLimit, "1GiB"),
		Mode: t.mode, Share: share,
	}
	s.Title = fmt.Sprintf("files, scale %g, %s, %s, %s", t.scale, t.format, t.mode, s.MemoryLimit)
	if !t.leave {
		defer os.RemoveAll(t.folder)
	}
	if err := errors.Join(emptyFolder(t.folder), emptyFolder(t.path("in")),
		os.WriteFile(t.path("config.yaml"), fmt.Appendf(nil, filesConfig, s.MemoryLimit, t.mode), 0o600)); err != nil {
		return s, err
	}
	total, added := int64(t.events), portion(int64(t.events), share)
	if s.Build, err = t.measure(ctx, s, "first", 0, total); err != nil || t.rounds == 0 {
		return s, err
	}
	name, from := "second", total
	if t.mode == "mirror" {
		name, from = "first", added
	}
	round, err := t.measure(ctx, s, name, from, total+added)
	if s.Rounds = []sample{round}; err != nil {
		return s, err
	}
	changes, err := timeProcess(ctx, t.path("scratch"),
		silently, t.binary, "--config", t.path("config.yaml"), "changes", "raw.events", "--since", "none")
	s.Commands = map[string]*process{"changes": changes}
	return s, err
}

func (t filesTrial) path(name string) string { return filepath.Join(t.folder, name) }

// measure writes some events to a file, times a run, and compares its table with what DuckDB reads in the files.
func (t filesTrial) measure(ctx context.Context, s *series, name string, from, to int64) (measured sample, _ error) {
	db, err := openDuck(ctx, t.path("spill"))
	if err != nil {
		return measured, err
	}
	defer db.Close()
	file := filepath.Join(t.path("in"), name+"."+t.format)
	write := sq.F("COPY (%s) TO %s", t.events.rows(from, to), sq.String(file))
	if err := db.run(ctx, append(slices.Clip(randomMacros), write)...); err != nil {
		return measured, err
	}
	written, err := os.Stat(file)
	if err != nil {
		return measured, err
	}
	measured.SourceBytes = written.Size()
	measured.Refresh, err = timeProcess(ctx, t.path("scratch"),
		t.binary, "run", "--json", "--config", t.path("config.yaml"))
	if err != nil {
		return measured, err
	}
	log.Printf("%s: a file of %s: %.2f s, %.2f s of CPU, %s", s.Title, size(measured.SourceBytes),
		measured.Refresh.Seconds, measured.Refresh.CPUSeconds, size(measured.Refresh.PeakBytes))
	var want string
	kinds := sq.F("(SELECT kind, count(*) AS events, sum(user_id) AS users, max(trace) AS trace FROM %s GROUP BY kind)",
		sq.String(filepath.Join(t.path("in"), "*."+t.format)))
	if err := db.QueryRowContext(ctx, kindsDigest+string(kinds)).Scan(&want); err != nil {
		return measured, err
	}
	got, err := interruptible(ctx, t.binary, "query", "--config", t.path("config.yaml"), kindsDigest+"mart.kinds").
		Output()
	if !strings.Contains(string(got), want) {
		measured.Wrong = []string{"mart.kinds differs from what the files hold"}
	}
	return measured, err
}

func isFiles(s *series) bool { return s.Workload == filesWorkload }
