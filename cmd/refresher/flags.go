package main

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/refresher/refresher/cmd/refresher/internal/config"
)

// choice is a flag's value that is one of a few words.
type choice struct {
	value *string
	words []string
}

// choiceFlag adds a flag whose default is the first of its words.
func choiceFlag(command *cobra.Command, flags *pflag.FlagSet, value *string, name, usage string, words ...string) {
	*value = words[0]
	flags.Var(choice{value, words}, name, usage+": "+strings.Join(words, ", "))
	// This fails only for a flag that does not exist, or has a completion.
	_ = command.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp))
}

func (c choice) Set(word string) error {
	if !slices.Contains(c.words, strings.ToLower(word)) {
		return fmt.Errorf("choose from %s", strings.Join(c.words, ", "))
	}
	*c.value = strings.ToLower(word)
	return nil
}

func (c choice) String() string { return *c.value }
func (choice) Type() string     { return "word" }

// durationFlag is written as in the configuration.
type durationFlag time.Duration

func (d *durationFlag) Set(text string) error {
	parsed, err := config.ParseDuration(text)
	*d = durationFlag(parsed)
	return err
}

func (d *durationFlag) String() string {
	if *d == 0 {
		return ""
	}
	return config.FormatDuration(time.Duration(*d))
}

func (*durationFlag) Type() string { return "duration" }

// addCompletion makes the shell complete tables' names, from the configuration alone.
func (a *app) addCompletion(root *cobra.Command) {
	_ = root.MarkPersistentFlagFilename("config", "yaml", "yml", "json")
	root.InitDefaultCompletionCmd()
	for _, command := range root.Commands() {
		switch {
		case command.Name() == "completion":
			command.Short = "Print a completion script for bash, zsh, fish or PowerShell"
			command.Example = "  source <(refresher completion bash)\n  refresher completion fish > " +
				"~/.config/fish/completions/refresher.fish"
		case strings.Contains(command.Use, "TABLE"):
			command.ValidArgsFunction = a.completeTables
		case !strings.Contains(command.Use, "DIR") && !strings.Contains(command.Use, "PATH"):
			command.ValidArgsFunction = cobra.NoFileCompletions
		}
	}
}

func (a *app) completeTables(
	command *cobra.Command, args []string, typed string,
) (names []string, _ cobra.ShellCompDirective) {
	// A variable that this shell lacks does not keep names from being completed.
	c, err := config.Load(a.configPath, func(name string) (string, bool) { return cmp.Or(os.Getenv(name), name), true })
	if err != nil || len(args) > 0 && !strings.Contains(command.Use, "TABLE...") {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	for _, table := range c.Tables {
		if name := table.Name.String(); strings.HasPrefix(name, typed) && !slices.Contains(args, name) {
			names = append(names, name)
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}
