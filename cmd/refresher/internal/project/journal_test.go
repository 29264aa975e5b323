package project

import (
	"bytes"
	"compress/gzip"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/refresher/refresher/cmd/refresher/internal/config"
	"github.com/refresher/refresher/cmd/refresher/internal/journal"
)

func TestValuesInAnOlderJournalAreHidden(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	const entry = `{"table":"m.t","action":"failed","reason":"cannot convert 'REPPEP' or pepper"}`
	var head bytes.Buffer
	zipped := gzip.NewWriter(&head)
	const text = `{"version":1,"tables":{"m.t":{"last_failure":` + entry + `}},"entries":[` + entry + `]}`
	_, err := zipped.Write([]byte(text))
	check(errors.Join(err, zipped.Close()))
	dir := t.TempDir()
	check(os.MkdirAll(filepath.Join(dir, "s", "_journal"), 0o755))
	check(os.WriteFile(filepath.Join(dir, "s", "_journal", "000000000001.json.gz"), head.Bytes(), 0o600))
	path := filepath.Join(dir, "config.yaml")
	check(os.WriteFile(path, []byte("state: s\ntables: [{name: m.t, sql: \"select reverse('${SALT}')\"}]"), 0o600))
	c, err := config.Load(path, func(string) (string, bool) { return "pepper", true })
	check(err)
	p, err := Open(t.Context(), c, Surroundings{})
	check(err)
	defer p.Close()

	j, err := p.Lake.ReadJournal(t.Context())
	check(err)
	const hidden, later = "cannot convert '***' or ***", "it would delete 3 rows"
	if got := j.Table("m.t").LastFailure.Reason; got != hidden {
		t.Errorf("the summary has %q", got)
	}
	failure := journal.Entry{Table: "m.t", Action: "failed", Reason: later, Time: p.Clock()}
	p.Lake.AppendJournal(t.Context(), j, journal.Run{Entries: []journal.Entry{failure}})
	entries, err := j.History(t.Context())
	if check(err); len(entries) != 2 || entries[0].Reason != hidden || entries[1].Reason != later {
		t.Errorf("the history has %+v", entries)
	}
}
