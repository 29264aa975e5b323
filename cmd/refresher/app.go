package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/refresher/refresher/cmd/refresher/internal/config"
	"github.com/refresher/refresher/cmd/refresher/internal/environment"
	"github.com/refresher/refresher/cmd/refresher/internal/project"
	"github.com/refresher/refresher/internal/scratch"
)

// app is what the commands share.
type app struct {
	screen     *screen
	configPath string
	env        envFlag
	// extent is the tables that the command is about in an environment.
	extent     environment.Extent
	json       bool
	logging    logFlags
	export     exportFlags
	listen     string
	allowHosts []string
	// nameWidth aligns what follows a table's name.
	nameWidth int
	exitCode  int
}

func newApp(stdout, stderr io.Writer) *app {
	return &app{screen: &screen{stdout: stdout, stderr: stderr}}
}

// reporting gives a command the flag --json and its action.
func (a *app) reporting(command *cobra.Command, action func(ctx context.Context, args []string) error) *cobra.Command {
	command.Flags().BoolVar(&a.json, "json", false, "print one JSON object per line")
	command.Run = func(command *cobra.Command, args []string) {
		a.fail("", action(command.Context(), args))
	}
	return command
}

// onProject makes an action of work on the configured project.
func (a *app) onProject(
	work func(context.Context, *project.Project, []string) error,
) func(context.Context, []string) error {
	return func(ctx context.Context, args []string) error {
		c, err := a.load()
		if err != nil {
			return err
		}
		if len(c.Tables) == 0 && len(args) == 0 {
			a.warnf("%s defines no tables", a.configPath)
		}
		p, err := a.open(ctx, c)
		if err != nil {
			return err
		}
		defer p.Close()
		if p.Scope != nil && len(p.Definitions.Tables) == 0 && len(c.Tables) > 0 && len(args) == 0 {
			a.warnf("no table differs from production, so the environment %s has none to build", a.env)
		}
		return work(ctx, p, args)
	}
}

func (a *app) load() (*config.Config, error) {
	return config.Load(a.configPath, os.LookupEnv)
}

func (a *app) open(ctx context.Context, c *config.Config) (*project.Project, error) {
	for _, table := range c.Tables {
		a.nameWidth = max(a.nameWidth, utf8.RuneCountInString(table.Name.String()))
	}
	surroundings := project.Surroundings{Log: a.log(), Progress: a.screen.setActivity}
	return environment.Open(ctx, c, surroundings, string(a.env), a.extent)
}

// fail prints an error, if there is one, and sets the exit code. table may be "".
func (a *app) fail(table string, err error) {
	if err == nil || errors.Is(err, errReaderGone) {
		return
	}
	a.exitCode = max(a.exitCode, exitFailed)
	lines := []string{scratch.Explain(err).Error()}
	if errors.Is(err, context.Canceled) {
		lines[0] = strings.Replace(lines[0], context.Canceled.Error(), "interrupted", 1)
	}
	if config.IsMistake(err) {
		a.exitCode = exitMistake
		if joined, ok := err.(interface{ Unwrap() []error }); ok {
			lines = nil
			for _, each := range joined.Unwrap() {
				lines = append(lines, each.Error())
			}
		}
	}
	for _, line := range lines {
		a.printError(table, a.advise(line))
	}
}

func (a *app) printf(format string, args ...any) {
	a.print(fmt.Sprintf(format, args...))
}

// print notes a failure to write, so that a full disk does not pass for success.
func (a *app) print(text string) {
	if _, err := a.screen.Write([]byte(text)); err != nil && a.exitCode == exitDone {
		a.fail("", err)
	}
}

// printTableLine prints a line about one table.
func (a *app) printTableLine(table, format string, args ...any) {
	a.printf("%-*s  %s\n", a.nameWidth, table, strings.TrimRight(fmt.Sprintf(format, args...), " "))
}

func (a *app) printJSON(value any) {
	var line strings.Builder
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	a.fail("", encoder.Encode(value))
	a.print(line.String())
}

// outcome is part of the JSON of the commands that can fail table by table.
type outcome struct {
	OK    bool   `json:"ok"`
	Error string `json:"error,omitempty"`
}

func outcomeOf(err error) outcome {
	if err != nil {
		return outcome{Error: err.Error()}
	}
	return outcome{OK: true}
}

func someTables(command *cobra.Command, args []string) error {
	if len(args) == 0 {
		return fmt.Errorf("%s needs a table's name", command.Name())
	}
	return nil
}

// oneArgument says what is missing, where cobra would only count.
func oneArgument(what string) cobra.PositionalArgs {
	return func(command *cobra.Command, args []string) error {
		switch len(args) {
		case 0:
			return fmt.Errorf("%s needs %s", command.Name(), what)
		case 1:
			return nil
		}
		return fmt.Errorf("%s takes %s as one argument, but got %d; put quotes around it if it has spaces",
			command.Name(), what, len(args))
	}
}
