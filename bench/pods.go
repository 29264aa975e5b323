package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"
)

const podsWorkload = "pods"

// backfillChunks is a number that the pods can share evenly.
const backfillChunks = 16

// podsTiming is a first build or a backfill that some pods shared.
type podsTiming struct {
	Workload string  `json:"workload"`
	Backfill bool    `json:"backfill,omitempty"`
	Scale    float64 `json:"scale"`
	// Seconds is until the last pod has ended. It is 0 if there were more pods than cores.
	Seconds float64    `json:"seconds"`
	Pods    []*process `json:"pods"`
	// Next is the refresh that one process made after a build.
	Next sample `json:"next_refresh"`
}

// runPods builds each table with each number of pods, in a namespace and a state folder of its own.
func runPods(ctx context.Context, o *options) (all []*podsTiming, err error) {
	for _, name := range []string{"latest", "sessions", "star"} {
		if len(o.tables) > 0 && !slices.Contains(o.tables, name) {
			continue
		}
		timings, err := podsTrial(ctx, o, trialsOf(name, o)[0])
		if all = append(all, timings...); err != nil {
			return all, fmt.Errorf("%s in pods: %w", name, err)
		}
	}
	return all, nil
}

func podsTrial(ctx context.Context, o *options, t trial) (all []*podsTiming, err error) {
	r := &rig{trial: t, options: o, sources: map[string]*source{}}
	r.folder = filepath.Join(o.work, "lakes", podsWorkload+"-"+t.name)
	defer r.close()
	if err := r.open(ctx); err != nil {
		return nil, err
	}
	r.modes = nil
	for _, pods := range o.pods {
		namespace := fmt.Sprint("pods", pods)
		tables := []map[string]any{{"name": namespace + "." + t.name, "sql": r.tables[0].SQL}}
		if err := writeJSON(r.path(namespace+".yaml"), r.configOf(namespace, tables)); err != nil {
			return nil, err
		}
		timing, err := r.buildInPods(ctx, namespace, pods)
		if err != nil {
			return all, err
		}
		all, r.modes = append(all, timing), append(r.modes, namespace)
	}
	// The next refresh has the peer check the rows of the builds too.
	if err := r.applyChange(ctx, r.phases[0]); err != nil {
		return all, err
	}
	samples, err := r.measure(ctx, true)
	for i, s := range samples {
		if all[i].Next = s; len(s.Wrong) > 0 || s.Refresh.table(t.name).Action != "incremental" {
			err = errors.Join(err, fmt.Errorf("after %d pods: %q %+v", o.pods[i], s.Wrong, s.Refresh.Tables))
		}
	}
	if err != nil || t.name != "star" {
		return all, err
	}
	for _, pods := range o.pods[:min(len(o.pods), 3)] {
		timing, err := r.backfillInPods(ctx, pods)
		if err != nil {
			return all, err
		}
		all = append(all, timing)
	}
	return all, nil
}

func (r *rig) buildInPods(ctx context.Context, namespace string, pods int) (*podsTiming, error) {
	args := []string{"run"}
	// One pod is no job, and waits for no other.
	if pods > 1 {
		args = append(args, "--job", namespace)
	}
	timing, err := r.inPods(ctx, namespace, pods, func(int) []string { return args })
	built := func(p *process) bool { return p.table(r.name).Action == "initial" }
	if err == nil && !slices.ContainsFunc(timing.Pods, built) {
		err = fmt.Errorf("none of %d pods built the table: %+v", pods, timing.Pods[0].Tables)
	}
	return timing, err
}

// backfillInPods recomputes the sales of the table that one pod built. The peer has checked those, so none may change.
func (r *rig) backfillInPods(ctx context.Context, pods int) (*podsTiming, error) {
	namespace, chunk := r.modes[0], portion(salesPerScale, r.data.scale)/backfillChunks
	timing, err := r.inPods(ctx, namespace, pods, func(pod int) []string {
		return []string{
			"backfill", namespace + "." + r.name, "--restart", "--column=sale_id", "--from=0",
			fmt.Sprint("--to=", chunk*backfillChunks), fmt.Sprint("--chunk=", chunk),
			fmt.Sprintf("--shard=%d/%d", pod, pods),
		}
	})
	if err != nil {
		return nil, err
	}
	timing.Backfill = true
	for _, p := range timing.Pods {
		for _, report := range p.Tables {
			if report.Action == "failed" || report.RowsInserted+report.RowsDeleted > 0 {
				return nil, fmt.Errorf("the backfill by %d pods: %+v", pods, report)
			}
		}
	}
	return timing, nil
}

// inPods keeps each pod to one core, which it shares with others if there are too few.
func (r *rig) inPods(ctx context.Context, namespace string, pods int, args func(pod int) []string) (*podsTiming, error) {
	timing := &podsTiming{Workload: r.name, Scale: r.data.scale, Pods: make([]*process, pods)}
	group, ctx := errgroup.WithContext(ctx)
	started := time.Now()
	for i := range pods {
		group.Go(func() (err error) {
			command := []string{
				"taskset", "--cpu-list", strconv.Itoa(i % runtime.NumCPU()),
				r.options.binary, "--config", r.path(namespace + ".yaml"),
			}
			timing.Pods[i], err = timeProcess(ctx, r.path(fmt.Sprint("scratch", i)),
				slices.Concat(command, args(i), []string{"--json"})...)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	if pods <= runtime.NumCPU() {
		timing.Seconds = time.Since(started).Seconds()
	}
	log.Printf("%s: %s by %d pods: %.2f s, %.2f s of CPU in the busiest",
		r.title(), args(0)[0], pods, timing.Seconds, timing.busiest())
	return timing, nil
}

func (t *podsTiming) busiest() (seconds float64) {
	for _, p := range t.Pods {
		seconds = max(seconds, p.CPUSeconds)
	}
	return seconds
}

func (p *process) bytesRead() int64 {
	return sum(p.Tables, func(t tableReport) int64 { return t.BytesRead })
}

func podsGrid(all []*podsTiming) *grid {
	g := &grid{title: "First builds, and a backfill, by pods with one core each",
		header: "Work | Pods | Time, s | Times as fast | CPU of the busiest, s | Of one alone | CPU of all, s | " +
			"Read by all | Peak memory | Next refresh, rows read | Results"}
	var alone *podsTiming
	for _, t := range all {
		if len(t.Pods) == 1 {
			alone = t
		}
		work, next := t.Workload+" backfill", ""
		if t.Next.Refresh != nil {
			work, next = t.Workload, fmt.Sprint(t.Next.Refresh.table(t.Workload).RowsRead)
		} else if !t.Backfill {
			continue
		}
		seconds, speedup, verdict := "", "", "equal"
		if t.Seconds > 0 {
			seconds, speedup = figure(t.Seconds), fmt.Sprintf("%.2f", alone.Seconds/t.Seconds)
		}
		if len(t.Next.Wrong) > 0 {
			verdict = "**wrong**"
		}
		var peak int64
		for _, p := range t.Pods {
			peak = max(peak, p.PeakBytes)
		}
		g.add(fmt.Sprintf("%s, scale %g", work, t.Scale), fmt.Sprint(len(t.Pods)), seconds, speedup,
			figure(t.busiest()), fmt.Sprintf("%.0f%%", 100*t.busiest()/alone.busiest()),
			figure(sum(t.Pods, func(p *process) float64 { return p.CPUSeconds })),
			size(sum(t.Pods, (*process).bytesRead)), size(peak), next, verdict)
	}
	return g
}
