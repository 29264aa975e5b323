package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/refresher/refresher/cmd/refresher/internal/environment"
	"github.com/refresher/refresher/cmd/refresher/internal/project"
	"github.com/refresher/refresher/cmd/refresher/internal/refresh"
	"github.com/refresher/refresher/cmd/refresher/internal/runner"
	"github.com/refresher/refresher/cmd/refresher/internal/shards"
	"github.com/refresher/refresher/cmd/refresher/internal/status"
)

// jobCommands are the commands that refresh tables, or say when that happens.
func (a *app) jobCommands() []*cobra.Command {
	return []*cobra.Command{
		a.runCommand(), a.serveCommand(), a.backfillCommand(), a.suspendCommand(), a.resumeCommand(),
	}
}

func (a *app) runCommand() *cobra.Command {
	var options runner.Options
	command := a.refreshing(&cobra.Command{
		Use:   "run [TABLE...]",
		Short: "Refresh the dynamic tables that are due, and exit",
		Long: `Refresh the dynamic tables that are due, upstream first, and exit.

A table with no target_lag and no schedule is due in every run. With names, look
only at those tables and the dynamic tables that they read. A table that fails
keeps its last good rows, and only its descendants are skipped.`,
		Example: `  refresher run
  refresher run mart.daily_revenue --force --json
  refresher run --dry-run`,
	}, &options, runWith(&options))
	command.Flags().BoolVar(&options.Force,
		"force", false, "refresh tables that are not due or are backing off, unless they are suspended")
	command.Flags().StringVar(&options.Job,
		"job", "", "split the run with the other processes that were given this `ID`, which must be new for each run")
	a.metricsFlags(command)
	return command
}

// sharing is lowered by the tests that start real processes.
var sharing shards.Limits

// refreshes is work that reports on the tables that it refreshes.
type refreshes func(context.Context, *project.Project, func(refresh.Report)) error

func runWith(options *runner.Options) refreshes {
	return func(ctx context.Context, p *project.Project, report func(refresh.Report)) error {
		own := *options
		if own.Tables = withoutBorrowed(p, options.Tables, report); len(own.Tables) == 0 && len(options.Tables) > 0 {
			return nil
		}
		return runner.Run(ctx, p, own, report)
	}
}

// refreshing gives a command the flags and the action of a run.
func (a *app) refreshing(command *cobra.Command, options *runner.Options, work refreshes) *cobra.Command {
	flags := command.Flags()
	flags.Var((*timeFlag)(&options.Now),
		"now", "the `TIME` that queries and schedules see, such as 2025-01-31T09:00:00Z")
	flags.BoolVar(&options.DryRun, "dry-run", false,
		"show what would be done, from metadata alone, and write nothing; plan shows the rows of an edit")
	flags.BoolVar(&options.AllowDeletes, "allow-deletes", false,
		"commit even if irreplaceable rows go, or more rows than max_delete_fraction allows")
	return a.reporting(command, func(ctx context.Context, args []string) error {
		options.Tables, options.Sharing = args, sharing
		return a.run(ctx, *options, work)
	})
}

func (a *app) run(ctx context.Context, options runner.Options, work refreshes) error {
	return a.onProject(func(ctx context.Context, p *project.Project, _ []string) error {
		err := work(ctx, p, func(report refresh.Report) { a.printReport(report, options.DryRun) })
		if !options.DryRun {
			environment.Tidy(ctx, p)
			a.exportMetrics(ctx, p)
		}
		if err == nil && ctx.Err() != nil && a.exitCode == exitDone {
			return fmt.Errorf("interrupted: %w", context.Cause(ctx))
		}
		return err
	})(ctx, options.Tables)
}

func (a *app) printReport(report refresh.Report, dryRun bool) {
	report.Reason = a.advise(report.Reason)
	if a.json {
		a.printJSON(report)
	} else {
		a.printTableLine(report.Table, "%-11s  %s%s", report.Action, chunkLabel(report.Chunk), summary(report, dryRun))
	}
	if report.Err == nil && a.logsJSON() && !dryRun {
		a.logReport(report)
	} else {
		for _, warning := range report.Warnings {
			a.warnf("%s: %s", report.Table, warning)
		}
	}
	a.fail(report.Table, report.Err)
}

func summary(r refresh.Report, dryRun bool) string {
	switch {
	case r.Action == refresh.Failed:
		return ""
	case dryRun && r.Edit != nil:
		return r.Reason + " (dry run; refresher plan shows the rows)"
	case dryRun:
		return r.Reason + " (dry run)"
	case r.Action == refresh.NoChange || r.Action == refresh.NotDue || r.Action == refresh.Skipped:
		return r.Reason
	}
	text := fmt.Sprintf("+%s -%s, read %s (sources hold %s) in %s ms: %s",
		count(r.RowsInserted), count(r.RowsDeleted), rows(r.RowsRead), count(r.SourceRows),
		count(r.DurationMS), r.Reason)
	if s := r.Shards; s != nil {
		text += fmt.Sprintf(" (in %d shards, by %s of %s)", s.Count, s.By, s.Key)
	}
	if r.Fallback != "" {
		text += fmt.Sprintf(" (fallback: %s)", r.Fallback)
	}
	if len(r.Recomputed) > 0 {
		text += "; recomputed " + strings.Join(r.Recomputed, ", ")
	}
	return text + longWait(r.WaitedMS) + "; snapshot " + snapshotText(r.SnapshotID)
}

// longWait mentions a wait that a person would notice. JSON has them all.
func longWait(milliseconds int64) string {
	waited := time.Duration(milliseconds) * time.Millisecond
	if waited < 10*time.Second {
		return ""
	}
	return fmt.Sprintf(" (waited %s for other tables)", status.Span(waited))
}

type timeFlag time.Time

func (t *timeFlag) Set(text string) error {
	parsed, err := time.Parse(time.RFC3339, text)
	if err != nil {
		return errors.New("write a time with its offset, such as 2025-01-31T09:00:00Z")
	}
	if parsed.IsZero() { // That stands for a flag which was not given.
		return errors.New("no table is that old; choose a later time")
	}
	*t = timeFlag(parsed)
	return nil
}

func (t *timeFlag) String() string {
	if time.Time(*t).IsZero() {
		return ""
	}
	return time.Time(*t).Format(time.RFC3339)
}

func (*timeFlag) Type() string { return "time" }
