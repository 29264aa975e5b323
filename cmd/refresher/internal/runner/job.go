package runner

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"runtime"
	"time"

	"github.com/refresher/refresher/cmd/refresher/internal/claims"
	"github.com/refresher/refresher/cmd/refresher/internal/config"
	"github.com/refresher/refresher/cmd/refresher/internal/project"
	"github.com/refresher/refresher/cmd/refresher/internal/refresh"
	"github.com/refresher/refresher/cmd/refresher/internal/shards"
	"github.com/refresher/refresher/internal/store"
)

const (
	jobsFolder = "_jobs"
	jobVersion = 1
	// jobSuspectAge is far above the time that the pods of one Job take to start.
	jobSuspectAge = 10 * time.Minute
)

// job is one run that several processes share. The first to arrive writes the
// plan, and each then claims tables as their upstream tables end. Claims only
// save work: of two processes that refresh one table, one commits.
type job struct {
	plan  jobPlan
	board *claims.Board
}

// jobPlan is what the first process saw and decided.
type jobPlan struct {
	Version int       `json:"version"`
	Now     time.Time `json:"now"`
	// Due has the id of each due table's commit, and Resting the other tables, by key.
	// The pins were taken after those commits, and may be older than any later one.
	Due     map[string]string `json:"due"`
	Resting map[string]*rest  `json:"resting"`
	// Failed has the error of each due table that could not be loaded or parsed.
	Failed map[string]string `json:"failed,omitempty"`
	// Pins has each source's position.
	Pins map[string][]byte `json:"pins"`
}

// jobOutcome is what a process tells the others of a table.
type jobOutcome struct {
	Action   refresh.Action `json:"action"`
	Error    string         `json:"error,omitempty"`
	DataTime *time.Time     `json:"data_time"`
	Snapshot *int64         `json:"snapshot_id,omitempty,string"`
	// Overtaken is set if a backfill lost its commit to another run.
	Overtaken bool `json:"overtaken,omitempty"`
}

var jobName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.-]{0,127}$`)

// join makes the run part of a job, with the job's clock, tables and pins. The first process calls choose,
// to put tables to rest.
func (r *run) join(ctx context.Context, choose func()) error {
	name, storage := r.options.Job, r.Lake.Storage
	if !jobName.MatchString(name) {
		return config.Position{}.Errorf("--job cannot be %q", name).
			WithFix("use up to 128 letters, digits, dots, - and _")
	}
	jobs, err := r.Lake.InState(jobsFolder)
	if err != nil {
		return err
	}
	j, location := &job{}, store.Join(jobs, name+planSuffix)
	data, err := storage.Read(ctx, location)
	if errors.Is(err, store.ErrNotFound) {
		if j.plan, err = r.propose(ctx, location, choose); err == nil {
			r.collectJobs(ctx, jobs)
		} else if errors.Is(err, store.ErrExists) {
			data, err = storage.Read(ctx, location)
		}
	}
	if err == nil && data != nil {
		j.plan, err = r.follow(ctx, data)
	}
	if err != nil {
		return fmt.Errorf("join the job %s: %w", name, err)
	}
	// A process that claimed more than it can work on would leave the others idle.
	folder, limits := store.Join(jobs, name+claimsSuffix), r.options.Sharing.WithDefaults()
	j.board = claims.Open(ctx, storage, folder, limits.Lease, max(2, runtime.GOMAXPROCS(0)))
	r.job, r.refresher.Crew = j, shards.Join(ctx, j.board, limits)
	return nil
}

// propose plans the run, and publishes the plan unless another is there.
func (r *run) propose(ctx context.Context, location string, choose func()) (jobPlan, error) {
	choose()
	r.refresher.Pins.PinRoots(ctx, r.due())
	plan := jobPlan{
		Version: jobVersion, Now: r.refresher.Clock.Now, Pins: r.refresher.Pins.Positions(),
		Due: map[string]string{}, Resting: map[string]*rest{}, Failed: map[string]string{},
	}
	for table, t := range r.tasks {
		switch {
		case t.rest != nil:
			plan.Resting[table.Key()] = t.rest
		case t.failure != nil:
			plan.Failed[table.Key()] = t.failure.Error()
		default:
			plan.Due[table.Key()] = table.CommitID()
		}
	}
	data, err := json.Marshal(plan)
	if err != nil {
		return plan, err
	}
	return plan, r.Lake.Storage.Create(ctx, location, data)
}

// follow takes on another process's plan.
func (r *run) follow(ctx context.Context, data []byte) (plan jobPlan, err error) {
	if err := project.DecodeVersioned(data, jobVersion, &plan); err != nil {
		return plan, err
	}
	if r.refresher.Clock.Now.Sub(plan.Now) > jobSuspectAge {
		r.Log.Warn("this job was planned long ago, and takes in no later change; "+
			"give --job an ID that is new for each run",
			"planned", plan.Now.UTC().Format(time.RFC3339))
	}
	r.refresher.Pins.Close()
	r.refresher.Clock.Now, r.refresher.Pins = plan.Now, r.newPins()
	for table, t := range r.tasks {
		t.rest = nil
		if _, due := plan.Due[table.Key()]; due {
			continue
		}
		// The process that made the plan records these, so that each counts once.
		t.elsewhere = true
		if failure, failed := plan.Failed[table.Key()]; failed {
			t.failure = cmp.Or(t.failure, failedElsewhere(failure))
		} else {
			t.rest = cmp.Or(plan.Resting[table.Key()], restOutsidePlan)
		}
	}
	r.refresher.Pins.PinAs(ctx, r.due(), plan.Pins)
	return plan, nil
}

var restOutsidePlan = &rest{refresh.NotDue, "the process that planned the job did not have this table"}

// share refreshes a table, or waits for the process that does.
func (r *run) share(ctx context.Context, t *task) (failure error) {
	t.elsewhere = true
	help := r.offerHelp(ctx, t)
	data, err := r.job.board.Do(ctx, refresh.TaskName(t.table), func() []byte {
		helped := help.finish()
		t.elsewhere = false
		failure = r.refreshAsPlanned(ctx, t)
		outcome := jobOutcome{Action: t.report.Action, DataTime: t.report.DataTime, Snapshot: t.head.SnapshotID()}
		if helped != nil && t.report.Shards != nil {
			t.report.Shards.Computed += helped.Computed
		}
		outcome.Overtaken = errors.Is(failure, refresh.ErrOvertaken)
		if failure != nil {
			outcome.Error = failure.Error()
		}
		data, _ := json.Marshal(outcome) // Text and a time always encode.
		return data
	})
	if !t.elsewhere {
		return failure
	}
	t.report.Shards = help.abandon()
	var outcome jobOutcome
	if err == nil {
		err = json.Unmarshal(data, &outcome)
	}
	switch {
	case err != nil:
		return fmt.Errorf("wait for another process of the job: %w", err)
	case outcome.Overtaken:
		return refresh.ErrOvertaken
	case outcome.Error != "":
		return failedElsewhere(outcome.Error)
	}
	t.report.Action, t.report.DataTime, t.report.SnapshotID = refresh.NoChange, outcome.DataTime, outcome.Snapshot
	t.report.Reason = fmt.Sprintf("another process of the job took it: %s", outcome.Action)
	return nil
}

func failedElsewhere(cause string) error {
	return fmt.Errorf("in another process of the job: %s", cause)
}

func (r *run) refreshAsPlanned(ctx context.Context, t *task) error {
	latest, err := r.ReloadTable(ctx, t.table)
	if err != nil {
		return err
	}
	t.head = latest.Head
	if latest.CommitID() != r.job.plan.Due[latest.Key()] && !r.refresher.Trails(ctx, latest, t.request) {
		return refresh.Yield(latest, t.request, &t.report)
	}
	return r.refresh(ctx, t, latest)
}
