package kernel

import (
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/refresher/refresher/internal/sq"
)

func TestErrorsAdviseNoSetting(t *testing.T) {
	k, err := Open(Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer k.Close()
	setting := regexp.MustCompile(`SET |PRAGMA|INSTALL|LOAD `)
	values := " range IN (0"
	for i := range 50 {
		values += ", " + strconv.Itoa(i+1)
	}
	for query, want := range map[string]string{
		"SELECT (FROM range(2))":                  "LIMIT 1",
		"SELECT 1 ORDER BY 'a'":                   "double quotes",
		"SELECT st_point(1, 2)":                   "Extensions cannot be loaded",
		"SELECT '::1'::inet":                      "Extensions cannot be loaded",
		"SELECT 1" + strings.Repeat(" + 1", 1100): "several dynamic tables",
		"FROM range(1) PIVOT (count(*) FOR" + strings.Repeat(values+")", 3) + ")": "fewer values",
	} {
		err := k.Run(t.Context(), sq.SQL(query))
		if err == nil || !strings.Contains(err.Error(), want) || setting.MatchString(err.Error()) {
			t.Errorf("%.60s: got %v, want %q", query, err, want)
		}
	}
	const value = "SET threads = 1; PRAGMA version"
	if err := k.Run(t.Context(), "SELECT '"+value+"'::INTEGER"); err == nil || !strings.Contains(err.Error(), value) {
		t.Errorf("a user's text became %v", err)
	}
}
