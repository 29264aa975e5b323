package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// killWhenTraced starts a run in a folder, and kills it once its trace has a text.
func killWhenTraced(t *testing.T, command *exec.Cmd, folder, text string) {
	t.Helper()
	pattern := filepath.Join(folder, "warehouse/_refresher/_journal/running-*")
	var output bytes.Buffer
	command.Stdout, command.Stderr = &output, &output
	check(t, command.Start())
	ended := make(chan error)
	go func() { ended <- command.Wait() }()
	for {
		traces, err := filepath.Glob(pattern)
		check(t, err)
		for _, path := range traces {
			data, _ := os.ReadFile(path) // That of the last run is removed meanwhile.
			if trace := string(data); strings.Contains(trace, text) &&
				strings.Contains(trace, fmt.Sprintf(`"pid":%d,`, command.Process.Pid)) {
				check(t, command.Process.Kill())
				<-ended
				return
			}
		}
		select {
		case err := <-ended:
			t.Fatalf("the run ended before its trace had %s: %v\n%s", text, err, &output)
		case <-time.After(20 * time.Millisecond):
		}
	}
}

func pgKilledLanding(l *pgLake) {
	// Reading the view waits for the test's lock.
	l.sql("CREATE TABLE calm (id int PRIMARY KEY)", "INSERT INTO calm VALUES (1)", "SELECT pg_advisory_lock(1)",
		"CREATE VIEW hog AS SELECT 1 AS id FROM pg_advisory_xact_lock_shared(1)")
	l.configure(`
schedule: "@every 24h"
sources:
  - {name: raw.calm, type: postgres, location: "${PG_URL}", table: calm, mode: mirror}
  - {name: raw.hog, type: postgres, location: "${PG_URL}", table: hog, mode: mirror}
tables:
  - {name: m.calm, sql: from raw.calm}
  - {name: m.hog, sql: from raw.hog}
  - {name: m.unrelated, sql: select 1 as id}
`)
	for range 3 {
		killWhenTraced(l.T, l.command(l.Context(), "run"), l.dir, `"landing":"raw.hog"`)
	}
	l.succeed("history m.unrelated", "initial")
	l.succeed("run", "backing off", "landing the source raw.hog alone")
	l.succeed("history m.calm", "initial")
	l.sql("SELECT pg_advisory_unlock(1)")
	l.succeed("run --force m.hog", "initial")
}
