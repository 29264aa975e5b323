package journal

import (
	"maps"
	"slices"
	"time"
)

// forgetAfter outlasts a yearly schedule.
const forgetAfter = 400 * 24 * time.Hour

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
	if run.Started.After(next.LastRun) {
		next.LastRun = run.Started
	}
	for key, summary := range h.Tables {
		if summary != nil && run.Started.Sub(summary.Last.Time) < forgetAfter && !slices.Contains(run.Dropped, key) {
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
		e = next.summarize(e)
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
func (h head) summarize(e Entry) Entry {
	summary := h.Tables[e.Table]
	if summary == nil {
		summary = &Summary{}
		h.Tables[e.Table] = summary
	}
	e.Reason = shortened(e.Reason)
	if !summary.DataTime.IsZero() {
		e.PeakLagMS = max(0, e.Time.Sub(summary.DataTime).Milliseconds())
	}
	summary.apply(e)
	return e
}
