package project

import (
	"context"
	"slices"
	"time"

	"github.com/refresher/refresher/cmd/refresher/internal/config"
	"github.com/refresher/refresher/cmd/refresher/internal/journal"
	"github.com/refresher/refresher/internal/redact"
)

// journalTimeout bounds the recording of a run, which goes on after an interrupt.
const journalTimeout = 10 * time.Second

// ReadJournal loads the journal. After an error it returns an empty one, which can be used.
func (l *Lake) ReadJournal(ctx context.Context) (*journal.Journal, error) {
	folder, err := l.InState("_journal")
	j := journal.New(l.Storage, folder)
	if err != nil {
		return j, err
	}
	j.Redact = l.redactReason
	return j, j.Load(ctx)
}

// redactReason hides the values that variables have today. A table that is not defined may have had any of them.
func (l *Lake) redactReason(e journal.Entry) string {
	tables := l.config.Tables
	if i := slices.IndexFunc(tables, func(t *config.Table) bool { return t.Name.Key() == e.Table }); i >= 0 {
		tables = tables[i : i+1]
	}
	var written, values []string
	for _, t := range tables {
		sql, private := t.Private()
		written, values = append(written, sql...), append(values, private...)
	}
	if e.QuotesError() {
		return redact.New(written, values).Message(e.Reason)
	}
	return redact.New(written, values).Parts(e.Reason)
}

// LoadJournal is ReadJournal for a command that does without the journal if it must.
func (l *Lake) LoadJournal(ctx context.Context) *journal.Journal {
	j, err := l.ReadJournal(ctx)
	if err != nil && !config.IsMistake(err) && ctx.Err() == nil {
		l.around.Log.Warn("going on without the journal", "error", err)
	}
	return j
}

// AppendJournal records a run. A failure costs only history, so it is a warning.
func (l *Lake) AppendJournal(ctx context.Context, j *journal.Journal, run journal.Run) {
	if _, err := l.InState(); err != nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), journalTimeout)
	defer cancel()
	run.Clock = l.around.Clock()
	if err := j.Append(ctx, run); err != nil {
		l.around.Log.Warn("this run is missing from the history", "error", err)
	}
}
