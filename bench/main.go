package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

type options struct {
	scale              float64
	rounds, recomputes int
	only, tables       []string
	pods               []int
	store, memoryLimit string
	binary, work       string
	json, chart        string
	postgres           string
	leave              bool
}

func main() {
	log.SetFlags(log.Ltime)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := dispatch(ctx, os.Args[1:])
	if stop(); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

// dispatch runs the benchmark, or one of the two processes that it starts of itself.
func dispatch(ctx context.Context, args []string) error {
	switch {
	case len(args) > 1 && args[0] == stopwatchCommand:
		return stopwatch(ctx, args[1:])
	case len(args) == 2 && args[0] == peerCommand:
		return peer(ctx, args[1])
	}
	o, err := parse(args)
	if err != nil {
		return err
	}
	return benchmark(ctx, o)
}

func parse(args []string) (*options, error) {
	o := &options{only: workloadNames(), pods: []int{1, 2, 8}}
	list := func(into *[]string) func(string) error {
		return func(text string) error { *into = strings.Split(text, ","); return nil }
	}
	flags := flag.NewFlagSet("bench", flag.ExitOnError)
	flags.Float64Var(&o.scale, "scale", 1, "TPC-H scale; each unit is also 5 million events and 1.5 million sales")
	flags.IntVar(&o.rounds, "rounds", 10, "successive refreshes; upkeep is due after ten commits")
	flags.IntVar(&o.recomputes, "recomputes", 3,
		"the last `N` rounds are also recomputed by the peer, and checked; 0 reports only peak memory")
	flags.Func("only", "a comma-separated `list` of workloads: "+strings.Join(o.only, ", "), list(&o.only))
	flags.Func("tables", "a comma-separated `list` of the dynamic tables to keep, such as q03,q09", list(&o.tables))
	flags.Func("pods", "a comma-separated `list` of the numbers of pods to compare with one (default 2,8)",
		func(text string) error { return json.Unmarshal([]byte("[1,"+text+"]"), &o.pods) })
	flags.StringVar(&o.store,
		"store", onFolder, "where the lake is: "+strings.Join(stores, ", ")+"; S3 needs minio on PATH")
	flags.StringVar(&o.memoryLimit, "memory-limit", "", "refresher's memory_limit, such as 2GiB")
	flags.StringVar(&o.postgres, "postgres", "",
		"the `URL` of a PostgreSQL server with wal_level=logical, as a superuser; the postgres workload needs it")
	flags.StringVar(&o.binary, "binary", "", "the refresher to time (default: build ./cmd/refresher)")
	flags.StringVar(&o.work, "work", filepath.Join(os.TempDir(), "refresher-bench"),
		"the folder for generated data, which is reused, and for lakes")
	flags.StringVar(&o.json, "json", "", "the file for every measurement (default: results.json in the work folder)")
	flags.StringVar(&o.chart, "chart", "", "the file for the sweep's chart (default: sweep.svg in the work folder)")
	flags.BoolVar(&o.leave, "leave", false,
		"keep each lake with one change pending, and a script that makes it pending again")
	_ = flags.Parse(args) // it exits on an error
	if o.postgres == "" && slices.Equal(o.only, workloadNames()) {
		o.only = slices.DeleteFunc(o.only, func(name string) bool { return name == postgresWorkload })
	}
	for _, name := range o.only {
		if !slices.Contains(workloadNames(), name) {
			return nil, fmt.Errorf("no workload is named %q; choose from %s", name, strings.Join(workloadNames(), ", "))
		}
	}
	switch {
	case flags.NArg() > 0:
		return nil, fmt.Errorf("unexpected argument %q; choose workloads with --only", flags.Arg(0))
	case !(o.scale >= 0.001) || o.rounds < 0 || o.recomputes < 0:
		return nil, errors.New("--scale must be at least 0.001, and --rounds and --recomputes at least 0")
	case slices.Min(o.pods[1:]) < 2:
		return nil, errors.New("--pods must list numbers from 2 up")
	case o.memoryLimit != "" && limitBytes(o.memoryLimit) <= 0:
		return nil, errors.New("--memory-limit must be a number of MiB, GiB, MB or GB, such as 512MiB")
	case !slices.Contains(stores, o.store):
		return nil, fmt.Errorf("--store must be one of %s", strings.Join(stores, ", "))
	case o.leave && o.store != onFolder:
		return nil, errors.New("--leave needs --store folder, as the S3 server ends with the benchmark")
	}
	return o, o.prepare()
}

func (o *options) prepare() (err error) {
	if o.work, err = filepath.Abs(o.work); err != nil {
		return err
	}
	if o.json == "" {
		o.json = filepath.Join(o.work, "results.json")
	}
	if o.chart == "" {
		o.chart = filepath.Join(o.work, "sweep.svg")
	}
	return os.MkdirAll(o.work, 0o750)
}

// benchmark goes on after a trial that fails, and saves after each, so that a long run loses little.
func benchmark(ctx context.Context, o *options) error {
	if o.binary == "" {
		o.binary = filepath.Join(o.work, "refresher")
		build := exec.CommandContext(ctx, "go",
			"build", "-o", o.binary, "github.com/refresher/refresher/cmd/refresher")
		if output, err := build.CombinedOutput(); err != nil {
			return fmt.Errorf("build refresher (or name one with --binary): %w\n%s", err, output)
		}
	}
	results, err := newResults(ctx, o)
	if err != nil {
		return err
	}
	var failures []error
	for _, t := range selectTrials(o) {
		series, err := runTrial(ctx, o, t)
		if err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", t.title(), err))
		}
		results.Series = append(results.Series, series...)
		if err := results.save(o.json); err != nil {
			return err
		}
		if ctx.Err() != nil {
			break
		}
	}
	if slices.Contains(o.only, editsWorkload) {
		results.Edits, err = runEdits(ctx, o)
		failures = append(failures, err, results.save(o.json))
	}
	if slices.Contains(o.only, podsWorkload) {
		results.Pods, err = runPods(ctx, o)
		failures = append(failures, err, results.save(o.json))
	}
	for _, w := range []struct {
		name string
		run  func(context.Context, *options) ([]*series, error)
	}{{paceWorkload, runPace}, {postgresWorkload, runPostgres}, {filesWorkload, runFiles}} {
		if slices.Contains(o.only, w.name) {
			series, err := w.run(ctx, o)
			results.Series = append(results.Series, series...)
			failures = append(failures, err, results.save(o.json))
		}
	}
	if o.recomputes == 0 {
		results.peakMemory().print(os.Stdout)
		return errors.Join(append(failures, results.wrong(), results.overBound())...)
	}
	results.print(os.Stdout)
	return errors.Join(append(failures, results.wrong(), results.overBound(), drawSweep(o.chart, results.Series))...)
}
