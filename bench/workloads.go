package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
)

// trial is one lake: its sources, its dynamic tables, and the changes that it goes through.
type trial struct {
	name, store, memoryLimit string
	data                     dataset
	queries                  func(context.Context, duck) ([]query, error)
	// modes each get a copy of the tables, with that refresh_mode and a job of its own.
	modes  []string
	phases []phase
	// aloneRounds come before the last round, and time each table by itself.
	aloneRounds int
	// chained is set if queries read the results of earlier ones, as auto.NAME.
	chained bool
	// mostRounds, if set, caps --rounds. everyCommand also measures maintain, verify and query.
	mostRounds   int
	everyCommand bool
	// chosenByName is set if --tables names the trial, and not its tables.
	chosenByName bool
}

// phase is successive rounds of one kind of change.
type phase struct {
	share float64
	// change gives a round's change. Rounds count from 0, through all phases.
	change func(round int64) change
}

func (t trial) title() string {
	title := fmt.Sprintf("%s, scale %g, %s", t.name, t.data.scale, t.store)
	if t.memoryLimit != "" {
		title += ", " + t.memoryLimit
	}
	return title
}

func workloadNames() []string {
	return []string{
		"tpch", "scattered", "latest", "star", "sessions", "everyday", "warehouse",
		"scaling", "sweep", "shares", "idle", "trickle", "storage", "memory", editsWorkload, paceWorkload,
		limitsWorkload, podsWorkload, postgresWorkload, filesWorkload,
	}
}

// selectTrials returns each trial once, however many of the workloads need it.
func selectTrials(o *options) []trial {
	var trials []trial
	for _, name := range o.only {
		for _, t := range trialsOf(name, o) {
			if !slices.ContainsFunc(trials, func(other trial) bool { return other.title() == t.title() }) {
				trials = append(trials, t)
			}
		}
	}
	return trials
}

func trialsOf(name string, o *options) []trial {
	const share = 0.001
	t := trial{
		name: name, store: o.store, memoryLimit: o.memoryLimit, modes: []string{"auto"},
		data: tpch(o.scale), queries: tpchQueries, phases: []phase{{share, orderedChange(o.scale, share)}},
	}
	events, sales := eventLog(portion(eventsPerScale, o.scale)), star(portion(salesPerScale, o.scale))
	switch name {
	case "tpch":
		t.aloneRounds = 1
	case "scattered":
		t.phases[0].change = scatteredChange
	case "latest":
		t.data, t.queries, t.phases[0].change = events.dataset(o.scale), oneQuery(name, latestSQL), events.change
	case "sessions":
		t.data, t.queries, t.phases[0].change = events.dataset(o.scale), oneQuery(name, sessionsSQL), events.change
	case "star":
		t.data, t.queries, t.phases[0].change = sales.dataset(o.scale), oneQuery(name, starSQL), sales.change
	case "everyday":
		log := payments(portion(eventsPerScale, o.scale))
		t.data, t.queries, t.phases = log.dataset(o.scale), queriesIn(everydaySQL), log.phases(share)
		t.aloneRounds = 3
	case "shares":
		log := payments(portion(eventsPerScale, o.scale))
		t.data, t.queries, t.modes = log.dataset(o.scale), queriesIn(everydaySQL), []string{"auto", "full"}
		t.phases = log.phases(0.0001, 0.01, 0.1, 1, 0.3, 0.03, 0.001)
	case "warehouse":
		firm := brokerage(o.scale)
		t.data, t.queries, t.chained = firm.dataset(), queriesIn(warehouseSQL), true
		t.phases = []phase{{1.0 / historyDays, firm.change}}
	case "idle":
		t.queries, t.phases = idleQueries, []phase{{0, func(int64) change { return change{} }}}
	case "trickle":
		t.data, t.queries, t.phases = tpch(0.001), trickleQueries, []phase{{0, trickleChange}}
	case podsWorkload:
		return nil // It times first builds alone.
	case editsWorkload:
		return nil // Its queries change, and not its sources.
	case postgresWorkload, filesWorkload:
		return nil // They have no Iceberg sources, and no peer.
	case paceWorkload:
		return nil // Its runs have times of their own.
	case limitsWorkload:
		return limitsTrials(o)
	case "memory":
		t.name, t.memoryLimit = "tpch", cmp.Or(o.memoryLimit, "2GiB")
	case "sweep":
		t.queries, t.modes, t.phases = sweepQueries, []string{"auto", "incremental", "full"}, nil
		for _, share := range []float64{0.0001, 0.001, 0.01, 0.1, 0.3, 1} {
			t.phases = append(t.phases, phase{share, orderedChange(o.scale, share)})
		}
	case "scaling":
		small := t
		small.data, small.phases = tpch(o.scale/10), []phase{{share, orderedChange(o.scale/10, share)}}
		t.phases = []phase{{share / 10, small.phases[0].change}}
		return []trial{small, t}
	case "storage":
		var trials []trial
		for _, t.store = range stores {
			t.name = "tpch"
			trials = append(trials, t)
		}
		return trials
	}
	return []trial{t}
}

// sweepQueries are an aggregate, a top-k of a join, a six-way join and an outer join.
func sweepQueries(ctx context.Context, db duck) ([]query, error) {
	all, err := tpchQueries(ctx, db)
	return keepQueries(all, []string{"q01", "q03", "q09", "q13"}), err
}

// keepQueries keeps all if there are no names.
func keepQueries(all []query, names []string) []query {
	return slices.DeleteFunc(all, func(q query) bool { return len(names) > 0 && !slices.Contains(names, q.Name) })
}
