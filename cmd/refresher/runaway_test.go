package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/refresher/refresher/cmd/refresher/internal/refresh"
	"github.com/refresher/refresher/internal/testkit/testenv"
)

// These take hours inside one call of one function, where DuckDB looks for no interrupt: while the query
// runs, and while it is planned.
const (
	endless         = "select levenshtein(repeat('a', 3000000 + id), repeat('b', 3000000 + id)) as d from s.t"
	endlessConstant = "select levenshtein(repeat('a', 3000000), repeat('b', 3000000)) + id as d from s.t"
)

// diskLake is a lake in a folder, whose source s.t has one row.
func diskLake(t *testing.T, config string) bucketLake {
	l := bucketLake{t, filepath.Join(t.TempDir(), "config.yaml")}
	check(t, os.WriteFile(l.config, []byte(config), 0o600))
	check(t, setTable(t.Context(), l.config, "s.t", "select 1 as id"))
	return l
}

func (l bucketLake) spillFolders() []string {
	folders, err := filepath.Glob(filepath.Join(filepath.Dir(l.config), "refresher-spill-*"))
	check(l.T, err)
	return folders
}

// reports runs, and expects an exit code.
func (l bucketLake) reports(code int) map[string]refresh.Report {
	l.Helper()
	command := l.command(l.Context(), "run", "--json")
	command.Stderr = l.Output()
	output, err := command.Output()
	if command.ProcessState.ExitCode() != code {
		l.Fatalf("%v\n%s", err, output)
	}
	reports := map[string]refresh.Report{}
	for line := range bytes.Lines(output) {
		var report refresh.Report
		check(l.T, json.Unmarshal(line, &report))
		reports[report.Table] = report
	}
	return reports
}

// startEndless returns once the process has used so much CPU time that it must be inside the expression.
func (l bucketLake) startEndless(args ...string) (*exec.Cmd, *bytes.Buffer) {
	l.Helper()
	if _, err := os.Stat("/proc/self/stat"); err != nil {
		l.Skip("there is no /proc in which to watch the process")
	}
	command, output := l.command(l.Context(), args...), new(bytes.Buffer)
	command.Stdout, command.Stderr = output, output
	check(l.T, command.Start())
	for range time.Tick(20 * time.Millisecond) {
		stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", command.Process.Pid))
		check(l.T, err)
		fields := strings.Fields(string(stat))
		if fields[2] == "Z" {
			l.Fatalf("%v ended early: %v\n%s", args, command.Wait(), output)
		}
		if userTicks := fields[13]; len(userTicks) > 2 { // a second
			break
		}
	}
	return command, output
}

func TestTimeoutStopsOneLongExpression(t *testing.T) {
	t.Parallel()
	testenv.LongOnly(t)
	// Each runaway holds a lock that the other tables need: the planner's, or that of queries that run whole.
	l := diskLake(t, fmt.Sprintf(`
tables:
  - {name: m.running, timeout: 3s, refresh_mode: full, sql: %q}
  - {name: m.planning, timeout: 3s, sql: %q}
  - {name: m.copy, sql: from s.t}
  - {name: m.whole, timeout: 2s, refresh_mode: full, sql: from m.copy}
`, endless, endlessConstant))
	reports := l.reports(exitFailed)
	for _, table := range []string{"m.running", "m.planning"} {
		if r := reports[table]; r.Action != refresh.Failed || !strings.Contains(r.Reason, "timeout of 3s") {
			t.Errorf("got %+v", r)
		}
	}
	// On a slow machine it may pass its timeout, but only by its own work.
	if r := reports["m.whole"]; r.Action != refresh.Initial && r.DurationMS < 1900 {
		t.Errorf("got %+v", r)
	}
	if reports["m.running"].WaitedMS+reports["m.copy"].WaitedMS+reports["m.whole"].WaitedMS == 0 {
		t.Errorf("no table waited: %+v", reports)
	}
	if got := l.succeed("query", "--json", "from m.copy"); got != `{"id":1}`+"\n" || len(l.spillFolders()) > 0 {
		t.Errorf("got %s, and the folders %v", got, l.spillFolders())
	}
	for _, command := range []string{"validate", "plan"} {
		output, err := l.command(t.Context(), command, "m.planning").CombinedOutput()
		if err == nil || !bytes.Contains(output, []byte("planning the query passed its timeout")) {
			t.Errorf("%s: %v\n%s", command, err, output)
		}
	}
}

func TestSignalStopsOneLongExpression(t *testing.T) {
	t.Parallel()
	testenv.LongOnly(t)
	l := diskLake(t, fmt.Sprintf("tables: [{name: m.running, sql: %q}, {name: m.planning, sql: %q}]",
		endless, endlessConstant))
	for _, args := range [][]string{
		{"run", "m.running"}, {"backfill", "m.running"}, {"query", endless},
		{"validate", "m.planning"}, {"explain", "m.planning"},
	} {
		l.wantStopped(args...)
	}
}

func TestARunawayKeepsVerifyFromNoOtherTable(t *testing.T) {
	t.Parallel()
	testenv.LongOnly(t)
	const tables = `
tables:
  - {name: m.t, timeout: %s, sql: "select levenshtein(repeat('a', id), repeat('b', id)) as d from s.t"}
  - {name: m.other, sql: select 1 as id}
`
	l := diskLake(t, fmt.Sprintf(tables, "1h"))
	l.succeed("run")
	// Only a source that was changed in place makes a query endless that once ended.
	check(t, setTable(t.Context(), l.config, "s.u", "select 3000000 as id"))
	files, err := filepath.Glob(filepath.Join(filepath.Dir(l.config), "warehouse/s/[tu]/data/*.parquet"))
	check(t, err)
	check(t, os.Rename(files[1], files[0]))

	output, err := l.command(t.Context(), "verify", "--timeout=1s").CombinedOutput()
	if err == nil || !bytes.Contains(output, []byte("m.t: it passed --timeout of 1s")) ||
		!bytes.Contains(output, []byte("m.other")) {
		t.Errorf("%v\n%s", err, output)
	}

	check(t, os.WriteFile(l.config, fmt.Appendf(nil, tables, "1s"), 0o600))
	command := l.command(t.Context(), "verify")
	stdout, err := command.StdoutPipe()
	check(t, err)
	check(t, command.Start())
	if line, err := bufio.NewReader(stdout).ReadString('\n'); !strings.HasPrefix(line, "m.other  ok") {
		t.Errorf("verify began with %q, %v", line, err)
	}
	check(t, command.Process.Signal(syscall.SIGTERM))
	if err := command.Wait(); command.ProcessState.ExitCode() != exitFailed || len(l.spillFolders()) > 0 {
		t.Errorf("%v, leaving %v", err, l.spillFolders())
	}
}

func (l bucketLake) wantStopped(args ...string) {
	l.Helper()
	command, output := l.startEndless(args...)
	check(l.T, command.Process.Signal(syscall.SIGTERM))
	if err := command.Wait(); command.ProcessState.ExitCode() != exitFailed || len(l.spillFolders()) > 0 ||
		!strings.Contains(output.String(), "interrupted") {
		l.Errorf("%v: %v, leaving %v\n%s", args, err, l.spillFolders(), output)
	}
}

func TestTheRunAfterAKillNamesTheTableAndSweeps(t *testing.T) {
	t.Parallel()
	testenv.LongOnly(t)
	l := diskLake(t, fmt.Sprintf("tables: [{name: m.hog, sql: %q}, {name: m.other, sql: from s.t}]", endless))
	command, _ := l.startEndless("run", "m.hog")
	for len(l.traces()) == 0 {
		<-time.After(20 * time.Millisecond)
	}
	live := l.spillFolders()
	if output := l.succeed("run", "m.other"); strings.Contains(output, "killed") ||
		len(live) == 0 || len(l.spillFolders()) != len(live) {
		t.Errorf("a live run had %v, and has %v\n%s", live, l.spillFolders(), output)
	}
	check(t, command.Process.Kill())
	_ = command.Wait()
	if output := l.succeed("run", "m.other"); !strings.Contains(output, "was killed") ||
		!strings.Contains(output, "m.hog") || len(l.spillFolders())+len(l.traces()) > 0 {
		t.Errorf("%v and %v are left\n%s", l.spillFolders(), l.traces(), output)
	}
	if history := l.succeed("history", "m.hog", "--json"); !strings.Contains(history, `"killed":true`) {
		t.Errorf("the history is %s", history)
	}
}

func TestPlanningIsTracedAlsoAfterAnotherFailure(t *testing.T) {
	t.Parallel()
	testenv.LongOnly(t)
	l := diskLake(t, fmt.Sprintf("tables: [{name: m.hog, sql: %q}]", endlessConstant+", s.u"))
	l.reports(exitMistake)
	check(t, setTable(t.Context(), l.config, "s.u", "select 1 as other"))
	killWhenTraced(t, l.command(t.Context(), "run"), filepath.Dir(l.config), "m.hog")
}

func (l bucketLake) traces() []string {
	traces, err := filepath.Glob(filepath.Join(filepath.Dir(l.config), "warehouse/_refresher/_journal/running-*"))
	check(l.T, err)
	return traces
}

func TestServeStartsAgainToEndAnExpression(t *testing.T) {
	t.Parallel()
	testenv.LongOnly(t)
	// On a slow machine the timeout may pass before the expression starts, and then a later run gets that far.
	l := diskLake(t, fmt.Sprintf("schedule: '@every 1s'\ntables: [{name: m.hog, timeout: 2s, sql: %q}]", endless))
	ctx, cancel := context.WithCancel(t.Context())
	command := l.command(ctx, "serve", "--listen=127.0.0.1:0")
	stderr, err := command.StderrPipe()
	check(t, err)
	check(t, command.Start())
	defer command.Wait() //nolint:errcheck // it is killed
	defer cancel()
	lines := bufio.NewScanner(stderr)
	for _, text := range []string{"timeout of 2s", "starting again", "scheduled"} {
		for found := false; !found; found = strings.Contains(lines.Text(), text) {
			if !lines.Scan() {
				t.Fatalf("it did not log %q", text)
			}
		}
	}
}
