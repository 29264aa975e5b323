package inspect

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/refresher/refresher/cmd/refresher/internal/config"
	"github.com/refresher/refresher/cmd/refresher/internal/project"
	"github.com/refresher/refresher/cmd/refresher/internal/source"
	"github.com/refresher/refresher/delta/verify"
	"github.com/refresher/refresher/delta/zset"
	"github.com/refresher/refresher/lake"
)

const runFirst = "verify it after the next refresher run"

// leastTurn is the time that a table gets before it makes way, also where its timeout is shorter.
const leastTurn = 3 * time.Second

// Verification compares a table with its query. Verdict is nil if Err is set.
type Verification struct {
	Table string
	*verify.Verdict
	Err error
}

// Verify recomputes the named tables at the snapshots and clock of their last
// commits, and compares. No names means all. A timeout that is not 0 applies to each table.
//
// A table's own timeout is for a refresh, and recomputing may rightly take longer. So a table that passes it does not
// fail, but makes way for the others and starts again after them.
func Verify(
	ctx context.Context, p *project.Project, names []string, timeout time.Duration, report func(Verification),
) error {
	tables, err := p.Definitions.Named(names)
	if err != nil {
		return err
	}
	// All are loaded before any source is pinned, so that the pins have the snapshots that they read.
	heads, failures := make([]project.Head, len(tables)), make([]error, len(tables))
	project.InParallel(tables, func(i int, t *config.Table) { heads[i], failures[i] = p.Heads.Load(ctx, t) })
	pins := p.NewPins(source.AsLanded)
	defer pins.Close()
	verifyWithin := func(i int, limit time.Duration) Verification {
		v := Verification{Table: tables[i].Name.String(), Err: failures[i]}
		if v.Err == nil {
			p.Progress(v.Table, "verifying")
			v.Err = within(ctx, limit, func(ctx context.Context) (err error) {
				v.Verdict, err = verifyTable(ctx, p, pins, tables[i], heads[i])
				return err
			})
		}
		if v.Err != nil {
			v.Verdict = nil
		}
		return v
	}
	var slow []int
	for i, t := range tables {
		if timeout > 0 || t.Timeout == 0 || i == len(tables)-1 {
			report(verifyWithin(i, timeout))
		} else if v := verifyWithin(i, max(t.Timeout, leastTurn)); !errors.Is(v.Err, errTimeout) {
			report(v)
		} else {
			p.Log.Warn("the table takes longer than its timeout, so it is verified after the others; "+
				"--timeout sets a limit", "table", v.Table)
			slow = append(slow, i)
		}
	}
	for _, i := range slow {
		report(verifyWithin(i, 0))
	}
	return nil
}

func verifyTable(
	ctx context.Context, p *project.Project, pins *project.Pins, t *config.Table, head project.Head,
) (*verify.Verdict, error) {
	if err := verifiable(p, head); err != nil {
		return nil, err
	}
	sources, schemas := make([]zset.Table, len(head.Record.Sources)), make([]*arrow.Schema, len(head.Record.Sources))
	for i, read := range head.Record.Sources {
		snapshot, err := asRecorded(ctx, pins, t, read)
		if err != nil {
			return nil, err
		}
		sources[i], schemas[i] = snapshot, snapshot.Schema()
	}
	plan, err := p.CommittedPlan(ctx, t, head.Record, schemas)
	if errors.Is(err, project.ErrPlanNotKept) {
		return nil, fmt.Errorf("%w; %s", err, runFirst)
	} else if err != nil {
		return nil, err
	}
	stored, err := head.Stored.Pin()
	if err != nil {
		return nil, err
	}
	engine, err := p.Kernels.Engine()
	if err != nil {
		return nil, err
	}
	verdict, err := verify.Refreshed(ctx, engine, plan, sources, stored, head.Record.Clock,
		head.Record.OperatorMetadata)
	if err == nil && !t.HasPrivate() && head.Record.Query.SQL != p.Definitions.Query(t).SQL {
		verdict.Notes = append(verdict.Notes,
			"The SQL was edited after the last commit. The query of that commit was used.")
	}
	return verdict, err
}

func verifiable(p *project.Project, head project.Head) error {
	switch {
	case head.Stored == nil || head.Stored.Borrowed():
		return fmt.Errorf("the table is not built yet; %s", runFirst)
	case head.Damage != nil:
		return fmt.Errorf("%w; %s", head.Damage, runFirst)
	case head.Record.Query.TimeZone != p.Definitions.TimeZone:
		return fmt.Errorf("the table was built in the time zone %s; %s", head.Record.Query.TimeZone, runFirst)
	}
	return nil
}

// asRecorded returns a source as the last commit of t saw it.
func asRecorded(
	ctx context.Context, pins *project.Pins, t *config.Table, read project.SourceRecord,
) (*lake.Snapshot, error) {
	current, err := pins.Snapshot(ctx, t.At, read.Name)
	if err != nil {
		return nil, err
	}
	recorded, err := current.At(read.Position)
	if err == nil {
		err = recorded.CheckKept(ctx)
	}
	if _, lost := errors.AsType[*lake.HistoryLostError](err); lost && current.Unchanged(read.Position) {
		recorded, err = current, nil
	} else if lost {
		err = fmt.Errorf("%w; %s", err, runFirst)
	}
	if err != nil {
		return nil, fmt.Errorf("source %s: %w", config.Name(read.Name), err)
	}
	return recorded, nil
}
