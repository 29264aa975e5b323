package main

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/refresher/refresher/internal/testkit/testenv"
)

// TestPostgres shares one server. Its parts take turns, since a new slot waits for the whole server's transactions.
func TestPostgres(t *testing.T) {
	t.Parallel()
	server := testenv.Postgres(t)
	for _, part := range []struct {
		name string
		test func(*pgLake)
		long bool
	}{
		{"Example", pgExample, false},
		{"Mirror", pgMirror, false},
		{"Changes", pgChanges, false},
		{"Environment", pgEnvironment, true},
		{"Types", pgTypes, true},
		{"RefusedValues", pgRefusedValues, true},
		{"RandomChanges", pgRandomChanges, true},
		{"AlteredTables", pgAlteredTables, true},
		{"Partitions", pgPartitions, true},
		{"ReplicaIdentity", pgReplicaIdentity, true},
		{"SlotTrouble", pgSlotTrouble, true},
		{"HalfCommittedRound", pgHalfCommittedRound, true},
		{"MixedModes", pgMixedModes, true},
		{"Administrator", pgAdministrator, true},
		{"RowSecurity", pgRowSecurity, true},
		{"FailedFirstRun", pgFailedFirstRun, true},
		{"ReadOnlyCommands", pgReadOnlyCommands, true},
		{"Commands", pgCommands, true},
		{"KilledLanding", pgKilledLanding, true},
		{"Password", pgPassword, true},
		{"Pgbench", pgUnderPgbench, true},
	} {
		t.Run(part.name, func(t *testing.T) {
			if part.long {
				testenv.LongOnly(t)
			}
			part.test(newPgLake(t, server))
		})
	}
}

// pgLake is a folder with a configuration, and a database of its own.
type pgLake struct {
	*testing.T
	dir string
	// url is the superuser's, and location what the configuration has as ${PG_URL}.
	url, location string
	conn          *pgx.Conn
}

func newPgLake(t *testing.T, server string) *pgLake {
	l := &pgLake{T: t, dir: t.TempDir(), url: server}
	l.conn = l.connect()
	name := "db_" + strings.ToLower(rand.Text())
	l.sql("CREATE DATABASE " + name)
	l.url = l.edited(func(u *url.URL) { u.Path = name })
	l.conn, l.location = l.connect(), l.url
	t.Cleanup(func() {
		_, err := l.conn.Exec(context.Background(),
			"SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE database = $1 AND NOT active",
			name)
		l.check(err)
	})
	return l
}

func (l *pgLake) check(err error) {
	l.Helper()
	if err != nil {
		l.Fatal(err)
	}
}

func (l *pgLake) edited(edit func(*url.URL)) string {
	u, err := url.Parse(l.url)
	l.check(err)
	edit(u)
	return u.String()
}

func (l *pgLake) connect() *pgx.Conn {
	conn, err := pgx.Connect(l.Context(), l.url)
	l.check(err)
	l.Cleanup(func() { _ = conn.Close(context.Background()) })
	return conn
}

// newUser makes the configuration connect as a role with some attributes, and returns its name.
func (l *pgLake) newUser(attributes string) string {
	name := "user_" + strings.ToLower(rand.Text())
	l.sql(fmt.Sprintf("CREATE ROLE %s LOGIN PASSWORD '%s' %s", name, testenv.SecretKey, attributes))
	l.location = l.edited(func(u *url.URL) { u.User = url.UserPassword(name, testenv.SecretKey) })
	return name
}

// sql runs each text as one transaction.
func (l *pgLake) sql(texts ...string) {
	l.Helper()
	for _, text := range texts {
		if _, err := l.conn.Exec(l.Context(), text); err != nil {
			l.Fatalf("%.300s: %v", text, err)
		}
	}
}

func (l *pgLake) value(query string) (text string) {
	l.Helper()
	l.check(l.conn.QueryRow(l.Context(), "SELECT coalesce(("+query+")::text, '')").Scan(&text))
	return text
}

const ownSlots = " FROM pg_replication_slots WHERE database = current_database() AND NOT temporary"

func (l *pgLake) slot() string { return l.value("SELECT slot_name" + ownSlots) }

// define writes, for each of "TABLE[, more keys]", a source raw.TABLE and a table copy.TABLE that reads it.
func (l *pgLake) define(mode string, tables ...string) {
	sources, copies := "sources:\n", "tables:\n"
	for _, table := range tables {
		name, more, _ := strings.Cut(table, ",")
		if !strings.Contains(more, "mode:") {
			more = "mode: " + mode + "," + more
		}
		if !strings.Contains(more, " table:") {
			more = "table: " + name + "," + more
		}
		sources += fmt.Sprintf("  - {name: raw.%s, type: postgres, location: \"${PG_URL}\", %s}\n", name, more)
		copies += fmt.Sprintf("  - {name: copy.%[1]s, sql: select * from raw.%[1]s}\n", name)
	}
	l.configure(sources + copies)
}

func (l *pgLake) configure(text string) {
	writeText(l.T, filepath.Join(l.dir, "config.yaml"), text, false)
}

func (l *pgLake) command(ctx context.Context, args ...string) *exec.Cmd {
	command := exec.CommandContext(ctx, "refresher", args...)
	// A killed process cannot remove its spill folder.
	command.Dir, command.Env = l.dir, append(os.Environ(), "PG_URL="+l.location, "TMPDIR="+l.dir)
	return command
}

func (l *pgLake) try(args ...string) (output string, succeeded bool) {
	l.Helper()
	printed, err := l.command(l.Context(), args...).CombinedOutput()
	if _, exited := errors.AsType[*exec.ExitError](err); !exited {
		l.check(err)
	}
	if strings.Contains(string(printed), testenv.SecretKey) {
		l.Errorf("%v shows the password:\n%s", args, printed)
	}
	return string(printed), err == nil
}

// succeed takes a command's words, and texts that its output must have.
func (l *pgLake) succeed(command string, wanted ...string) string {
	l.Helper()
	return l.expect(true, command, wanted)
}

func (l *pgLake) fail(command string, wanted ...string) string {
	l.Helper()
	return l.expect(false, command, wanted)
}

func (l *pgLake) expect(success bool, command string, wanted []string) string {
	l.Helper()
	output, succeeded := l.try(strings.Fields(command)...)
	if succeeded != success ||
		slices.ContainsFunc(wanted, func(text string) bool { return !strings.Contains(output, text) }) {
		l.Fatalf("%s: want success %v and %q, got:\n%s", command, success, wanted, output)
	}
	return output
}

// follow runs, and checks that no landed table was read whole and that no dynamic table was rebuilt.
func (l *pgLake) follow() string {
	l.Helper()
	output := l.succeed("run --force --json")
	if strings.Contains(output, "read whole") || strings.Contains(output, `"action":"full"`) {
		l.Fatalf("the run did not follow the change:\n%s", output)
	}
	return output
}

// rows returns a query's result as sorted JSON objects, with their keys in order.
func (l *pgLake) rows(query string) []string {
	l.Helper()
	output, succeeded := l.try("query", "--json", query)
	if !succeeded {
		l.Fatalf("%s:\n%s", query, output)
	}
	return l.canonical(output)
}

func (l *pgLake) canonical(lines string) (rows []string) {
	l.Helper()
	decoder := json.NewDecoder(strings.NewReader(lines))
	for decoder.UseNumber(); decoder.More(); {
		var row map[string]any
		l.check(decoder.Decode(&row))
		text, err := json.Marshal(row)
		l.check(err)
		rows = append(rows, string(text))
	}
	return slices.Sorted(slices.Values(rows))
}

func (l *pgLake) answer(query string) []string {
	l.Helper()
	return l.canonical(l.value("SELECT string_agg(row_to_json(q)::text, ' ') FROM (" + query + ") q"))
}

// same compares the lake's answer to one query with the database's to another.
func (l *pgLake) same(inLake, inDatabase string) {
	l.Helper()
	if got, want := l.rows(inLake), l.answer(inDatabase); !slices.Equal(got, want) {
		l.Fatalf("%s has %d rows:\n%.1500s\nand the database %d:\n%.1500s",
			inLake, len(got), fmt.Sprint(got), len(want), fmt.Sprint(want))
	}
}

// copied checks the tables that define made.
func (l *pgLake) copied(tables ...string) {
	l.Helper()
	for _, table := range tables {
		l.same("select * from copy."+table, "SELECT * FROM "+table)
	}
}

// files returns the contents of the files below a folder of the lake.
func (l *pgLake) files(folder string) map[string]string {
	contents := map[string]string{}
	l.check(filepath.WalkDir(filepath.Join(l.dir, folder), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := os.ReadFile(path)
		contents[path] = string(data)
		return err
	}))
	return contents
}

// backUp returns a function that puts a folder of the lake back as it is now.
func (l *pgLake) backUp(folder string) (restore func()) {
	path, backup := filepath.Join(l.dir, folder), filepath.Join(l.TempDir(), "backup")
	l.check(os.CopyFS(backup, os.DirFS(path)))
	return func() { l.check(errors.Join(os.RemoveAll(path), os.CopyFS(path, os.DirFS(backup)))) }
}
