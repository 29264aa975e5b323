package runner

import (
	"slices"
	"strings"
	"time"

	"github.com/refresher/refresher/cmd/refresher/internal/config"
	"github.com/refresher/refresher/cmd/refresher/internal/journal"
	"github.com/refresher/refresher/cmd/refresher/internal/postgres"
	"github.com/refresher/refresher/cmd/refresher/internal/project"
	"github.com/refresher/refresher/cmd/refresher/internal/refresh"
)

// longRefresh is the work after which an interrupted refresh may be why the run was stopped.
const longRefresh = 30 * time.Second

// ranAway reports a table whose last refresh passed its timeout, or was still at work after a long time, as when a
// Job's deadline ends it. The others would wait for it again, and then share the machine with what is left of it.
func ranAway(s journal.Summary) bool {
	return s.Failures > 0 && strings.HasPrefix(s.LastFailure.Reason, refresh.ErrTimeout.Error()) ||
		strings.HasPrefix(s.Last.Reason, errInterrupted.Error()) && s.Last.DurationMS > longRefresh.Milliseconds()
}

// stages splits the tables into groups that run one after another, each upstream first. Usually there is one.
// Tables that may end the run come after all that can do without them: first the late ones together, and then
// each suspect alone, so that another kill shows whose fault it is. A reader can do without an independent table.
func (r *run) stages() (stages [][]*project.Table) {
	graph := r.schedule.Graph
	left, placed := slices.Clone(graph.Tables), map[*project.Table]bool{}
	ready := func(table *project.Table) bool {
		return !slices.ContainsFunc(graph.Upstream(table), func(up *project.Table) bool {
			return !placed[up] && !r.takenAsItStands(up)
		})
	}
	take := func(wanted func(*task) bool) {
		var stage []*project.Table
		for _, table := range left {
			if ready(table) && wanted(r.tasks[table]) {
				stage, placed[table] = append(stage, table), true
			}
		}
		left = slices.DeleteFunc(left, func(table *project.Table) bool { return placed[table] })
		if len(stage) > 0 || len(stages) == 0 {
			stages = append(stages, stage)
		}
	}
	cleared := func(t *task) bool { return !t.isDue() || t.kills == 0 }
	// Landing a database may be what kills, and it is landed for all its readers at once.
	suspects := slices.DeleteFunc(r.due(), func(t *project.Table) bool { return cleared(r.tasks[t]) })
	exposed := r.sharingDatabases(suspects)
	take(func(t *task) bool { return !t.isDue() || !t.late && !exposed[t.table] })
	for take(cleared); len(left) > 0; take(cleared) {
		// The one with the fewest kills is the likeliest to be innocent.
		var next *task
		for _, table := range left {
			if t := r.tasks[table]; ready(table) && (next == nil || t.kills < next.kills) {
				next = t
			}
		}
		take(func(t *task) bool { return t == next })
	}
	return stages
}

func (t *task) isDue() bool { return t.rest == nil && t.failure == nil }

// dueIn lists the due tables of a stage.
func (r *run) dueIn(stage []*project.Table) []*project.Table {
	return slices.DeleteFunc(slices.Clone(stage), func(t *project.Table) bool { return !r.tasks[t].isDue() })
}

// pinnedFor lists the tables whose sources are pinned as a stage starts. Those of later stages wait, since landing
// can get a run killed too, unless they read the same database.
func (r *run) pinnedFor(stage []*project.Table) []*project.Table {
	together := r.sharingDatabases(r.dueIn(stage))
	return slices.DeleteFunc(r.due(), func(t *project.Table) bool { return !together[t] })
}

// sharingDatabases adds to some tables the due ones that must be pinned with them, because a database's sources are
// all of one moment.
func (r *run) sharingDatabases(tables []*project.Table) map[*project.Table]bool {
	places, readers := map[*config.Source]string{}, map[string][]*project.Table{}
	for _, source := range r.Definitions.Sources {
		places[source] = postgres.Place(source)
	}
	for _, t := range r.due() {
		for _, source := range r.sourcesOf(t) {
			readers[places[source]] = append(readers[places[source]], t)
		}
	}
	delete(readers, "")
	together := map[*project.Table]bool{}
	for queue := slices.Clone(tables); len(queue) > 0; queue = queue[1:] {
		together[queue[0]] = true
		for _, source := range r.sourcesOf(queue[0]) {
			queue = append(queue, readers[places[source]]...)
			delete(readers, places[source])
		}
	}
	return together
}

// sourcesOf lists the sources outside the catalog that a table reads itself.
func (r *run) sourcesOf(t *project.Table) (sources []*config.Source) {
	for _, reference := range t.References {
		if source := r.Definitions.Source(reference.Name); source != nil {
			sources = append(sources, source)
		}
	}
	return sources
}
