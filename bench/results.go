package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os/exec"
	"runtime"
	"slices"
	"strings"
)

// results is the JSON output.
type results struct {
	Refresher string `json:"refresher"`
	System    string `json:"system"`
	Cores     int    `json:"cores"`
	// MemoryLimit is the one that was asked for. A series has the one that it ran under.
	MemoryLimit string        `json:"memory_limit,omitempty"`
	Series      []*series     `json:"series"`
	Edits       []editTiming  `json:"edits,omitempty"`
	Pods        []*podsTiming `json:"pods,omitempty"`
}

// series is successive refreshes of one set of tables, under one kind of change.
type series struct {
	Title       string   `json:"title"`
	Workload    string   `json:"workload"`
	Scale       float64  `json:"scale"`
	Store       string   `json:"store"`
	MemoryLimit string   `json:"memory_limit,omitempty"`
	Mode        string   `json:"refresh_mode"`
	Share       float64  `json:"share_changed"`
	Build       sample   `json:"first_build"`
	Rounds      []sample `json:"rounds"`
	// Alone has more refreshes of each table, each in a process of its own.
	Alone map[string][]*process `json:"alone,omitempty"`
	// Commands has other commands than run, by name.
	Commands map[string]*process `json:"commands,omitempty"`
}

// sample is one run of refresher, and the lake after it.
type sample struct {
	Refresh *process `json:"refresh"`
	// Recompute is nil, and TableBytes 0, in a round without the peer.
	Recompute   *process `json:"recompute,omitempty"`
	TableBytes  int64    `json:"table_bytes,omitempty"`
	SourceBytes int64    `json:"source_bytes"`
	StateBytes  int64    `json:"state_bytes"`
	Wrong       []string `json:"wrong,omitempty"`
}

func newResults(ctx context.Context, o *options) (*results, error) {
	version, err := exec.CommandContext(ctx, o.binary, "version").Output()
	if err != nil {
		return nil, fmt.Errorf("run %s: %w", o.binary, err)
	}
	system := runtime.GOOS + "/" + runtime.GOARCH
	return &results{
		Refresher: strings.TrimSpace(string(version)), System: system, Cores: runtime.NumCPU(),
		MemoryLimit: o.memoryLimit,
	}, nil
}

func (r *results) save(path string) error { return writeJSON(path, r) }

// wrong reports every table that failed or differed from the peer's.
func (r *results) wrong() error {
	var all []error
	for _, s := range r.Series {
		for _, problem := range s.wrong() {
			all = append(all, fmt.Errorf("%s: %s", s.label(), problem))
		}
	}
	return errors.Join(all...)
}

func (s *series) wrong() []string {
	all := slices.Clone(s.Build.Wrong)
	for _, round := range s.Rounds {
		all = append(all, round.Wrong...)
	}
	return slices.Compact(slices.Sorted(slices.Values(all)))
}

func (s *series) label() string {
	if s.Workload == "sweep" || s.Workload == "shares" {
		return fmt.Sprintf("%s, %s, %s", s.Title, s.Mode, percent(s.Share))
	}
	return s.Title
}

// refresh is the median of some figure of refresher's runs.
func (s *series) refresh(figure func(*process) float64) float64 {
	values := make([]float64, len(s.Rounds))
	for i, round := range s.Rounds {
		values[i] = figure(round.Refresh)
	}
	return median(values)
}

// recompute is the median of some figure of the peer's runs.
func (s *series) recompute(figure func(*process) float64) float64 {
	var values []float64
	for _, round := range s.Rounds {
		if round.Recompute != nil {
			values = append(values, figure(round.Recompute))
		}
	}
	return median(values)
}

func (s *series) speedup() float64 { return s.recompute(seconds) / s.refresh(seconds) }

// counted is the median of a counter, summed over the tables of a run.
func (s *series) counted(counter func(tableReport) int64) float64 {
	return s.refresh(func(p *process) float64 { return float64(sum(p.Tables, counter)) })
}

// peak is the most memory that any refresh took.
func (s *series) peak() (bytes int64) {
	for _, round := range s.Rounds {
		bytes = max(bytes, round.Refresh.PeakBytes)
	}
	return bytes
}

func (s *series) last() sample { return s.Rounds[len(s.Rounds)-1] }

// tableNames leaves out the namespace.
func (s *series) tableNames() []string {
	names := make([]string, len(s.Build.Recompute.Tables))
	for i, report := range s.Build.Recompute.Tables {
		names[i] = report.Table
	}
	return names
}

func (p *process) table(name string) tableReport {
	for _, report := range p.Tables {
		if report.Table == name || strings.HasSuffix(report.Table, "."+name) {
			return report
		}
	}
	return tableReport{}
}

func seconds(p *process) float64 { return p.Seconds }

func milliseconds(table string) func(*process) float64 {
	return func(p *process) float64 { return p.table(table).DurationMS }
}

func rowsRead(t tableReport) int64     { return t.RowsRead }
func bytesRead(t tableReport) int64    { return t.BytesRead }
func bytesWritten(t tableReport) int64 { return t.BytesWritten }
func requests(t tableReport) int64     { return t.Requests }

// median is NaN if there are no values.
func median(values []float64) float64 {
	if len(values) == 0 {
		return math.NaN()
	}
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}

func sum[T any, N int64 | float64](items []T, value func(T) N) (total N) {
	for _, item := range items {
		total += value(item)
	}
	return total
}
