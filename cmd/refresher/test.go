package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/refresher/refresher/cmd/refresher/internal/inspect"
	"github.com/refresher/refresher/cmd/refresher/internal/project"
)

func (a *app) testCommand() *cobra.Command {
	var timeout time.Duration
	command := a.reporting(&cobra.Command{
		Use:   "test [TABLE...]",
		Short: "Run the dbt project's data tests",
		Long: `Run the dbt project's data tests, or those that read the named tables.

Each test sees its tables and sources as of one moment. It refreshes nothing. The
exit code is 1 if a test fails or cannot be run, and 0 if it only warns.`,
		Example: `  refresher test
  refresher test main.orders --json`,
	}, a.onProject(func(ctx context.Context, p *project.Project, tables []string) error {
		return a.test(ctx, p, tables, timeout)
	}))
	command.Flags().Var((*durationFlag)(&timeout), "timeout", "give up on a test after `DURATION`, such as 10m")
	return command
}

func (a *app) test(ctx context.Context, p *project.Project, tables []string, timeout time.Duration) error {
	counts := map[string]int{}
	err := inspect.Test(ctx, p, tables, timeout, func(r inspect.TestResult) {
		counts[r.Status]++
		if a.json {
			a.printJSON(struct {
				inspect.TestResult
				Error string `json:"error,omitempty"`
			}{r, outcomeOf(r.Err).Error})
		} else {
			a.printf("%-5s  %s%s\n", r.Status, printable(r.Test), testDetail(r))
		}
		if r.Err != nil {
			a.printError(r.Test, r.Err.Error())
		}
	})
	if err != nil {
		return err
	}
	summary := fmt.Sprintf("%d passed, %d warned, %d failed, %d could not be run",
		counts[inspect.TestPass], counts[inspect.TestWarn], counts[inspect.TestFail], counts[inspect.TestError])
	if counts[inspect.TestFail]+counts[inspect.TestError] > 0 {
		return fmt.Errorf("data tests: %s", summary)
	}
	if !a.json {
		a.printf("%s\n", summary)
	}
	return nil
}

func testDetail(r inspect.TestResult) (text string) {
	if r.Failures != 0 {
		text = ": " + plural(int(r.Failures), "failure")
	}
	if len(r.Computed) > 0 {
		text += " (computed " + strings.Join(r.Computed, ", ") + ", as the tables are of different runs)"
	}
	return text
}
