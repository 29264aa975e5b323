package journal

import (
	"maps"
	"slices"
	"time"
)

const (
	// forgetAfter outlasts a yearly schedule.
	forgetAfter  = 400 * 24 * time.Hour
	maxClockSkew = 5 * time.Minute
)

// head is the stored root of the journal.
type head struct {
	Version int                 `json:"version"`
	LastRun time.Time           `json:"last_run,omitzero"`
	Tables  map[string]*Summary `json:"tables"`
	// Segments names the objects that hold the entries older than Entries, oldest first.
	Segments []string `json:"segments,omitempty"`
	Entries  []Entry  `json:"entries"`
}

// with returns a copy of the head that also records a run.
func (h head) with(run Run) head {
	next := head{Version: formatVersion, LastRun: h.LastRun, Tables: map[string]*Summary{}, Segments: slices.Clone(h.Segments)}
	if ended := run.ended(); ended.After(next.LastRun) || !ended.IsZero() && run.inFuture(next.LastRun) {
		next.LastRun = ended
	}
	for key, summary := range h.Tables {
		if summary != nil && !run.outlasts(summary) && !slices.Contains(run.Dropped, key) {
			clone := *summary
			clone.Actions, clone.Durations = maps.Clone(summary.Actions), slices.Clone(summary.Durations)
			next.Tables[key] = &clone
		}
	}
	next.Entries = slices.Clone(h.Entries)
	newest := map[string]int{}
	for i, e := range next.Entries {
		newest[e.Table] = i
	}
	for _, e := range run.Entries {
		if e.Action == notDue {
			continue
		}
		e = next.summarize(e, run)
		if i, ok := newest[e.Table]; ok && e.fold(next.Entries[i]) {
			next.Entries[i] = e
			continue
		}
		newest[e.Table] = len(next.Entries)
		next.Entries = append(next.Entries, e)
	}
	return next
}

// summarize adds an entry to its table's summary, and returns it as it is stored.
func (h head) summarize(e Entry, run Run) Entry {
	summary := h.Tables[e.Table]
	if summary == nil {
		summary = &Summary{}
		h.Tables[e.Table] = summary
	}
	if run.inFuture(summary.Last.Time) && e.Time.Before(summary.Last.Time) {
		*summary = Summary{Durations: summary.Durations, Actions: summary.Actions, Total: summary.Total}
	}
	e.Reason = shortened(e.Reason)
	if !summary.DataTime.IsZero() {
		e.PeakLagMS = max(0, e.Time.Sub(summary.DataTime).Milliseconds())
	}
	summary.apply(e)
	return e
}

// ended is zero unless this is a run of the job.
func (r Run) ended() time.Time {
	ended := r.Started
	for _, e := range r.Entries {
		if !ended.IsZero() && e.Time.After(ended) {
			ended = e.Time
		}
	}
	return ended
}

func (r Run) inFuture(t time.Time) bool {
	return t.After(r.Clock.Add(maxClockSkew))
}

// outlasts reports a table that no run has touched for so long, by either clock, that it is gone.
func (r Run) outlasts(s *Summary) bool {
	return min(r.Started.Sub(s.Last.Time), r.Clock.Sub(s.Last.Time)) > forgetAfter
}
