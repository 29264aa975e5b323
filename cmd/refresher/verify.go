package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/refresher/refresher/cmd/refresher/internal/inspect"
	"github.com/refresher/refresher/cmd/refresher/internal/project"
	"github.com/refresher/refresher/cmd/refresher/internal/status"
	"github.com/refresher/refresher/delta/verify"
)

func (a *app) verifyCommand() *cobra.Command {
	var timeout time.Duration
	command := a.reporting(&cobra.Command{
		Use:   "verify [TABLE...]",
		Short: "Compare tables with a recompute of their SQL",
		Long: `Run each table's own SQL from scratch, at the source snapshots and the clock of its
last refresh, and compare with the stored rows as multisets.

Rows that differ are printed, and the exit code is 1. It is 1 too for a table that
cannot be compared. Frozen rows are counted, and not compared.`,
		Example: `  refresher verify
  refresher verify mart.daily_revenue --json`,
	}, a.onProject(func(ctx context.Context, p *project.Project, tables []string) error {
		return a.verify(ctx, p, tables, timeout)
	}))
	command.Flags().Var((*durationFlag)(&timeout), "timeout", "give up on a table after `DURATION`, such as 10m")
	return command
}

func (a *app) verify(ctx context.Context, p *project.Project, tables []string, timeout time.Duration) error {
	var notes []string
	err := inspect.Verify(ctx, p, tables, timeout, func(v inspect.Verification) {
		switch outcome := v.Outcome(); {
		case v.Err != nil:
		case outcome == verify.Differs:
			v.Err = fmt.Errorf("the table differs from its query; rebuild it with: refresher backfill %s",
				status.ShellWord(v.Table))
		case outcome == verify.NotCompared:
			v.Err = errors.New("the table could not be compared with its query: " + v.Skipped)
		}
		switch {
		case a.json:
			a.printJSON(newVerifyLine(v))
		case v.Outcome() == verify.NotCompared:
			a.printTableLine(v.Table, "not verified: no row was compared")
		default:
			a.printVerdict(v.Table, v.Verdict)
			for _, note := range v.Notes {
				if !slices.Contains(notes, note) {
					notes = append(notes, note)
				}
			}
		}
		a.fail(v.Table, v.Err)
	})
	for _, note := range notes {
		a.printf("note: %s\n", note)
	}
	return err
}

func (a *app) printVerdict(table string, v *verify.Verdict) {
	compared := rows(v.Rows)
	if v.Frozen > 0 {
		compared = fmt.Sprintf("%s compared, %s frozen and not compared", rows(v.Compared), count(v.Frozen))
	}
	switch v.Outcome() {
	case verify.OK:
		a.printTableLine(table, "ok, %s", compared)
	case verify.AllFrozen:
		a.printTableLine(table, "not compared: every row is frozen (%s)", rows(v.Rows))
	case verify.Partial:
		a.printTableLine(table, "partly compared, %s; not compared: %s", compared, v.Skipped)
	default:
		a.printDifference(table, v)
	}
}

func (a *app) printDifference(table string, v *verify.Verdict) {
	a.printTableLine(table, "differs: %s missing, %s extra", rows(v.Missing), rows(v.Extra))
	g := newGrid(a.screen)
	err := g.add(append([]string{"", ""}, v.Columns...)...)
	for _, sample := range v.Samples {
		label := fmt.Sprintf("missing x%d", sample.Count)
		if sample.Count < 0 {
			label = fmt.Sprintf("extra x%d", -sample.Count)
		}
		err = errors.Join(err, g.add(append([]string{"", label}, sample.Values...)...))
	}
	a.fail("", errors.Join(err, g.flush()))
}

type verifyLine struct {
	Table string `json:"table"`
	outcome
	Status   verify.Outcome `json:"status"`
	Compared int64          `json:"compared"`
	Frozen   int64          `json:"frozen"`
	Skipped  string         `json:"skipped,omitempty"`
	Rows     int64          `json:"rows"`
	Missing  int64          `json:"missing"`
	Extra    int64          `json:"extra"`
	Columns  []string       `json:"columns,omitempty"`
	Samples  []sampleLine   `json:"samples,omitempty"`
	Notes    []string       `json:"notes,omitempty"`
}

type sampleLine struct {
	Count  int64    `json:"count"`
	Values []string `json:"values"`
}

func newVerifyLine(v inspect.Verification) verifyLine {
	line := verifyLine{Table: v.Table, outcome: outcomeOf(v.Err), Status: v.Outcome()}
	line.OK = line.Status == verify.OK
	if v.Verdict != nil {
		line.Compared, line.Frozen, line.Skipped = v.Compared, v.Frozen, v.Skipped
		line.Rows, line.Missing, line.Extra, line.Columns, line.Notes = v.Rows, v.Missing, v.Extra, v.Columns, v.Notes
		for _, sample := range v.Samples {
			line.Samples = append(line.Samples, sampleLine{sample.Count, sample.Values})
		}
	}
	return line
}
