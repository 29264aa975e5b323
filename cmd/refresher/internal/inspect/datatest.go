package inspect

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/refresher/refresher/cmd/refresher/internal/config"
	"github.com/refresher/refresher/cmd/refresher/internal/project"
)

// The outcomes of a data test, which are dbt's.
const (
	TestPass  = "pass"
	TestWarn  = "warn"
	TestFail  = "fail"
	TestError = "error"
)

// TestResult is the outcome of a data test.
type TestResult struct {
	Test     string `json:"test"`
	Status   string `json:"status"`
	Failures int64  `json:"failures"`
	// Computed names the tables whose queries stood in for their rows.
	Computed []string `json:"computed,omitempty"`
	Err      error    `json:"-"`
}

// Test runs the dbt project's data tests that depend on the named tables. No names means all. A timeout that is not
// 0 applies to each test.
func Test(
	ctx context.Context, p *project.Project, names []string, timeout time.Duration, report func(TestResult),
) error {
	tests, err := testsOf(p.Definitions, names)
	if err != nil {
		return err
	}
	m, err := newMoments(ctx, p)
	if err != nil {
		return err
	}
	defer m.pins.Close()
	for _, test := range tests {
		p.Progress(test.Name, "testing")
		result := TestResult{Test: test.Name}
		result.Err = within(ctx, timeout, func(ctx context.Context) error {
			return runTest(ctx, m, test, &result)
		})
		if ctx.Err() != nil {
			return ctx.Err()
		} else if result.Err != nil {
			result.Status = TestError
		}
		report(result)
	}
	return nil
}

func testsOf(d *project.Definitions, names []string) ([]config.DataTest, error) {
	if d.DBT == nil {
		return nil, config.Position{}.Errorf("data tests come from a dbt project, and the configuration has none").
			WithFix("add dbt: {project: FOLDER}, or check tables with expect")
	}
	wanted := map[string]bool{}
	for _, text := range names {
		name, err := project.ParseName(text)
		if err != nil {
			return nil, err
		}
		key := d.Key(name)
		tested := slices.ContainsFunc(d.DBT.Tests, func(test config.DataTest) bool {
			return slices.ContainsFunc(test.Tables, func(table config.Name) bool { return table.Key() == key })
		})
		if wanted[key] = true; !tested && d.Source(name) == nil && d.View(name) == nil {
			if _, err := d.Named([]string{text}); err != nil {
				return nil, err
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(d.DBT.Tests), func(test config.DataTest) bool {
		return len(names) > 0 && !slices.ContainsFunc(test.Tables, func(t config.Name) bool { return wanted[t.Key()] })
	}), nil
}

func runTest(ctx context.Context, m *moments, test config.DataTest, result *TestResult) error {
	if test.SQL.Text == "" {
		return errors.New("dbt could not compile this test; mend what refresher dbt compile reports")
	}
	query, computed, err := m.bind(ctx, test.SQL)
	if err != nil {
		return err
	}
	result.Computed = computed
	rows := 0
	err = query.Rows(ctx, m.project.Now(time.Time{}), func(row []*string, _ string) error {
		rows++
		isTrue := func(value *string) bool { return value != nil && *value == "true" }
		switch {
		case isTrue(row[2]):
			result.Status = TestFail
		case isTrue(row[1]):
			result.Status = TestWarn
		default:
			result.Status = TestPass
		}
		if row[0] == nil {
			return nil
		}
		failures, err := strconv.ParseFloat(*row[0], 64)
		result.Failures = int64(math.Round(failures))
		return err
	})
	if err == nil && rows != 1 {
		return fmt.Errorf("its fail_calc gave %d rows; make it an aggregate, such as count(*)", rows)
	}
	return err
}
