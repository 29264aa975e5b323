package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"

	"github.com/refresher/refresher/lake"
)

// rig is a trial under way.
type rig struct {
	trial
	options *options
	folder  string
	db      duck
	site    *site
	sources map[string]*source
	tables  []query
	round   int64
}

// runTrial returns a series for each phase and mode, as far as it got.
func runTrial(ctx context.Context, o *options, t trial) (all []*series, err error) {
	r := &rig{trial: t, options: o, sources: map[string]*source{}}
	r.folder = filepath.Join(o.work, "lakes", strings.NewReplacer(", ", "-", " ", "-").Replace(t.title()))
	defer r.close()
	if err := r.open(ctx); err != nil {
		return nil, err
	}
	builds, err := r.measure(ctx, o.recomputes > 0)
	if err != nil {
		return nil, err
	}
	for _, p := range t.phases {
		found, err := r.runPhase(ctx, p, builds)
		if all = append(all, found...); err != nil {
			return all, err
		}
	}
	if t.everyCommand {
		return all, r.measureCommands(ctx, all[0])
	}
	if o.leave && t.store == onFolder {
		return all, r.leave(ctx)
	}
	return all, nil
}

func (r *rig) open(ctx context.Context) error {
	generated, err := r.data.generate(ctx, r.options.work)
	if err != nil {
		return err
	}
	if err := emptyFolder(r.folder); err != nil {
		return err
	}
	if r.db, err = openDuck(ctx, r.path("spill")); err != nil {
		return err
	}
	if r.tables, err = r.queries(ctx, r.db); err != nil {
		return err
	}
	if !r.chosenByName {
		r.tables = keepQueries(r.tables, r.options.tables)
	}
	if len(r.tables) == 0 {
		return errors.New("--tables names none of its tables")
	}
	if r.site, err = openSite(ctx, r.store, r.folder); err != nil {
		return err
	}
	for _, t := range r.data.tables {
		if r.sources[t.name], err = createSource(ctx, r.db, r.site, t, generated, r.path("sources")); err != nil {
			return err
		}
	}
	for _, mode := range r.modes {
		if err := r.writeConfig(mode); err != nil {
			return err
		}
	}
	return r.db.run(ctx, r.data.macros...)
}

func (r *rig) close() {
	if r.site != nil {
		r.site.close()
	}
	if r.db.DB != nil {
		r.db.Close()
	}
	if !r.options.leave {
		_ = os.RemoveAll(r.folder)
	}
}

func (r *rig) path(name string) string { return filepath.Join(r.folder, name) }

// writeConfig defines a mode's tables, in a namespace named after it.
func (r *rig) writeConfig(mode string) error {
	tables := make([]map[string]any, len(r.tables))
	for i, q := range r.tables {
		tables[i] = map[string]any{"name": mode + "." + q.Name, "sql": q.SQL, "refresh_mode": mode}
	}
	return writeJSON(r.path(mode+".yaml"), r.configOf(mode, tables))
}

// configOf gives some tables the lake, and a state folder that is named after their mode.
func (r *rig) configOf(mode string, tables []map[string]any) map[string]any {
	catalog := map[string]any{"warehouse": r.site.warehouse()}
	if r.site.timed != nil {
		catalog["properties"] = r.site.timed
	}
	config := map[string]any{"catalog": catalog, "state": r.site.state(mode), "tables": tables}
	if r.memoryLimit != "" {
		config["memory_limit"] = r.memoryLimit
	}
	return config
}

func (r *rig) runPhase(ctx context.Context, p phase, builds []sample) ([]*series, error) {
	all := make([]*series, len(r.modes))
	for i, mode := range r.modes {
		all[i] = &series{
			Title: r.title(), Workload: r.name, Scale: r.data.scale, Store: r.store, MemoryLimit: r.memoryLimit,
			Mode: mode, Share: p.share, Build: builds[i],
		}
	}
	for left := min(r.options.rounds, cmp.Or(r.mostRounds, r.options.rounds)); left > 0; left-- {
		for alone := 0; left == 1 && r.options.recomputes > 0 && alone < r.aloneRounds; alone++ {
			if err := r.measureAlone(ctx, p, all[0]); err != nil {
				return all, err
			}
		}
		if err := r.applyChange(ctx, p); err != nil {
			return all, err
		}
		samples, err := r.measure(ctx, left <= r.options.recomputes)
		if err != nil {
			return all, err
		}
		for i, s := range samples {
			all[i].Rounds = append(all[i].Rounds, s)
		}
	}
	return all, nil
}

func (r *rig) applyChange(ctx context.Context, p phase) error {
	c := p.change(r.round)
	r.round++
	if err := r.db.run(ctx, c.before...); err != nil {
		return err
	}
	for _, e := range c.edits {
		if err := r.sources[e.table].apply(ctx, e); err != nil {
			return err
		}
	}
	return nil
}

// measure runs each mode's job, and perhaps the peer.
func (r *rig) measure(ctx context.Context, withPeer bool) (samples []sample, err error) {
	var shared sample
	job := peerJob{Sources: map[string][]string{}, Queries: r.tables, Chained: r.chained}
	job.Output = r.path(fmt.Sprintf("peer-%d", r.round))
	defer os.RemoveAll(job.Output)
	for _, s := range r.sources {
		shared.SourceBytes += s.iceberg.bytes()
	}
	if withPeer {
		if shared.Recompute, err = r.recompute(ctx, job); err != nil {
			return nil, err
		}
	}
	for _, mode := range r.modes {
		s := shared
		if s.Refresh, err = timeProcess(ctx, r.path("scratch"), r.options.binary,
			"run", "--json", "--config", r.path(mode+".yaml")); err != nil {
			return nil, err
		}
		log.Printf("%s: round %d, %s: %.2f s, %.2f s of CPU, %s",
			r.title(), r.round, mode, s.Refresh.Seconds, s.Refresh.CPUSeconds, size(s.Refresh.PeakBytes))
		if s.StateBytes, err = r.site.size(ctx, r.site.state(mode)); err != nil {
			return nil, err
		}
		if err := r.check(ctx, &s, mode, job); err != nil {
			return nil, err
		}
		samples = append(samples, s)
	}
	return samples, nil
}

// measureAlone is a round in which each table has a process of its own. In one
// run tables overlap, so their durations say little about their cost.
func (r *rig) measureAlone(ctx context.Context, p phase, s *series) error {
	if err := r.applyChange(ctx, p); err != nil {
		return err
	}
	if s.Alone == nil {
		s.Alone = map[string][]*process{}
	}
	for _, q := range r.tables {
		alone, err := timeProcess(ctx, r.path("scratch"), r.options.binary,
			"run", "--json", "--config", r.path(s.Mode+".yaml"), s.Mode+"."+q.Name)
		if err != nil {
			return err
		}
		s.Alone[q.Name] = append(s.Alone[q.Name], alone)
	}
	return nil
}

func (r *rig) recompute(ctx context.Context, job peerJob) (_ *process, err error) {
	for name, s := range r.sources {
		if job.Sources[name], err = s.deleteFree(ctx); err != nil {
			return nil, err
		}
	}
	self, err := os.Executable()
	if err := errors.Join(err, emptyFolder(job.Output), writeJSON(r.path("peer.json"), job)); err != nil {
		return nil, err
	}
	p, err := timeProcess(ctx, r.path("scratch"), self, peerCommand, r.path("peer.json"))
	if err != nil {
		return nil, err
	}
	// The peer's own clock counts: this program starts more slowly than DuckDB alone would.
	p.Seconds = sum(p.Tables, func(t tableReport) float64 { return t.DurationMS }) / 1000
	p.Tables = p.Tables[1:]
	return p, nil
}

// check notes the tables that failed and, if the peer ran, those that differ from its results.
func (r *rig) check(ctx context.Context, s *sample, mode string, job peerJob) error {
	for _, q := range r.tables {
		report := s.Refresh.table(q.Name)
		if report.Action == "" || report.Action == "failed" || report.Action == "skipped" {
			s.Wrong = append(s.Wrong, fmt.Sprintf("%s was not refreshed: %s", q.Name, report.Reason))
			continue
		}
		if s.Recompute == nil {
			continue
		}
		stored, err := r.site.openStored(ctx, lake.Name{Namespace: []string{mode}, Table: q.Name}, job.Output)
		if err != nil {
			return fmt.Errorf("read %s: %w", q.Name, err)
		}
		s.TableBytes += stored.bytes
		difference, err := stored.differs(ctx, r.db, job.result(q))
		if err != nil {
			return fmt.Errorf("check %s: %w", q.Name, err)
		}
		if difference != "" {
			s.Wrong = append(s.Wrong, q.Name+" "+difference)
		}
	}
	return nil
}

func writeJSON(path string, value any) error {
	text, err := json.MarshalIndent(value, "", " ")
	if err != nil {
		return err
	}
	return os.WriteFile(path, append(text, '\n'), 0o600)
}
