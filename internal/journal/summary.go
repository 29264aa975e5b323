package journal

import "time"

const keptDurations = 5

// Summary is what is known of a table without reading its history. The zero value is a table of
// which nothing is known.
type Summary struct {
	// Last is the newest entry, and LastFailure the newest that failed, however long ago.
	Last        Entry `json:"last,omitzero"`
	LastFailure Entry `json:"last_failure,omitzero"`
	// Failures counts the failures since the last success.
	Failures int `json:"failures,omitempty"`
	// Definition is that of Last.
	Definition string `json:"definition,omitempty"`

	// Succeeded is when the table was last refreshed, or found to need no change.
	Succeeded time.Time `json:"succeeded,omitzero"`
	// DataTime is the newest that was confirmed. It holds only while the table is at Commit.
	DataTime time.Time `json:"data_time,omitzero"`
	Commit   string    `json:"commit,omitempty"`
	// Durations are those of the last few refreshes that did work, oldest first.
	Durations []time.Duration `json:"durations_ns,omitempty"`

	// Actions counts the entries ever made, and Total sums their cost.
	Actions map[string]int64 `json:"actions,omitempty"`
	Total   Cost             `json:"total"`
}

// apply adds an entry. Runs overlap, so it may be older than those already there.
func (s *Summary) apply(e Entry) {
	if s.Actions == nil {
		s.Actions = map[string]int64{}
	}
	s.Actions[e.Action]++
	s.Total.add(e.Cost)
	if !e.Time.Before(s.Last.Time) {
		s.Last, s.Definition = e, e.Definition
	}
	switch e.Action {
	case skipped:
	case failed:
		if !e.Time.Before(s.LastFailure.Time) {
			s.LastFailure = e
		}
		if !e.Time.Before(s.Succeeded) {
			s.Failures++
		}
	default:
		s.succeed(e)
	}
}

func (s *Summary) succeed(e Entry) {
	if e.Action != noChange {
		s.Durations = append(s.Durations, time.Duration(e.DurationMS)*time.Millisecond)
		s.Durations = s.Durations[max(0, len(s.Durations)-keptDurations):]
	}
	newest := !e.Time.Before(s.Succeeded)
	if e.DataTime.After(s.DataTime) || newest && e.Commit != s.Commit {
		s.DataTime, s.Commit = e.DataTime, e.Commit
	}
	if newest {
		s.Succeeded = e.Time
	}
	if !e.Time.Before(s.LastFailure.Time) {
		s.Failures = 0
	}
}
