package main

import (
	"context"
	"errors"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/refresher/refresher/cmd/refresher/internal/asof"
	"github.com/refresher/refresher/cmd/refresher/internal/demo"
	"github.com/refresher/refresher/cmd/refresher/internal/project"
	"github.com/refresher/refresher/cmd/refresher/internal/runner"
)

const demoQuery = "select * from mart.daily_revenue order by day desc, country limit 4"

func (a *app) demoCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "demo [DIR]",
		Short: "Make a sample lake, refresh it, change it, refresh and verify",
		Long: `Make a sample shop and its configuration in DIR, or in the current folder. Build
three dynamic tables, change the shop, refresh, and verify. No server is needed.

It can be repeated, and never overwrites your own configuration or tables.`,
		Example: `  refresher demo
  refresher demo /tmp/shop`,
		Args: func(command *cobra.Command, args []string) error {
			if len(args) > 0 && command.Flags().Changed("config") {
				return errors.New("give either DIR or --config")
			}
			return cobra.MaximumNArgs(1)(command, args)
		},
		Run: func(command *cobra.Command, args []string) {
			if len(args) > 0 {
				a.configPath = filepath.Join(args[0], a.configPath)
			}
			a.fail("", a.demo(command.Context()))
		},
	}
}

func (a *app) demo(ctx context.Context) error {
	query := func(ctx context.Context, p *project.Project, sql []string) error {
		return a.query(ctx, p, sql[0], asof.Options{})
	}
	verify := func(ctx context.Context, p *project.Project, _ []string) error { return a.verify(ctx, p, nil, 0) }
	shop, err := demo.Open(ctx, a.configPath)
	if err != nil {
		return err
	}
	defer shop.Close()
	a.nameWidth = len("shop.customer_updates")
	write := func(step func(context.Context, func(demo.Step)) error) error {
		a.screen.setActivity("shop", "writing")
		return step(ctx, func(s demo.Step) {
			a.printTableLine(s.Table, "+%s -%s: %s", count(s.Inserted), count(s.Deleted), s.Description)
		})
	}
	run := func() error { return a.run(ctx, runner.Options{}, runWith(&runner.Options{})) }
	for i, step := range []struct {
		title string
		do    func() error
	}{
		{"Make a shop of Iceberg tables", func() error { return write(shop.Create) }},
		{"Build the dynamic tables of " + a.configPath, run},
		{"Change the shop", func() error { return write(shop.Change) }},
		{"Refresh, reading little more than what changed", run},
		{"Verify against a recompute", func() error { return a.onProject(verify)(ctx, nil) }},
		{"Query: " + demoQuery, func() error { return a.onProject(query)(ctx, []string{demoQuery}) }},
	} {
		a.printf("%d. %s\n", i+1, step.title)
		if err := step.do(); err != nil || a.exitCode != exitDone {
			return err
		}
		a.print("\n")
	}
	a.printNextSteps()
	return nil
}

func (a *app) printNextSteps() {
	flag := ""
	if a.configPath != "config.yaml" {
		flag = " --config '" + strings.ReplaceAll(a.configPath, "'", `'\''`) + "'"
	}
	a.printf("Next, edit %s, or try these (in a clone, `go run ./cmd/refresher` is `refresher`):\n", a.configPath)
	for _, command := range []string{
		"run", "explain mart.order_details", `query "select count(*) from mart.customers"`,
	} {
		a.printf("  refresher %s%s\n", command, flag)
	}
}
