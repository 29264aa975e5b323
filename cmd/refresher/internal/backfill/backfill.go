package backfill

import (
	"context"
	"errors"
	"slices"

	"github.com/refresher/refresher/cmd/refresher/internal/project"
	"github.com/refresher/refresher/cmd/refresher/internal/refresh"
	"github.com/refresher/refresher/cmd/refresher/internal/runner"
	"github.com/refresher/refresher/delta"
)

// Options say what to backfill. With no more than the run's options, it is the named tables, whole, though
// not their ancestors.
type Options struct {
	runner.Options
	// Column, From and To are a half-open range, as the user typed it. ChunkSize
	// cuts it into parts that commit one by one.
	Column, From, To, ChunkSize string
	// Downstream takes in the tables' descendants.
	Downstream bool
	// Restart ignores what an interrupted backfill had done.
	Restart bool
	// With Shards above 0, only the chunks whose index is Shard modulo Shards are done.
	Shard, Shards int
	// Announce, if set, is told of a range before work on it starts.
	Announce func(Range)
}

// Range is a range backfill, as it was understood.
type Range struct {
	Column, From, To, TimeZone string
	// Of all the Chunks, this process has Own, and had Done some before.
	Chunks, Own, Done int
}

// maxOvertakes is how often a chunk may lose its commit to other runs.
const maxOvertakes = 8

type backfill struct {
	*project.Project
	scope
	options Options
	report  func(refresh.Report)
	// reported has the keys of the tables that have had a report.
	reported map[string]bool
}

// Run backfills, and stops at the first chunk that fails. The failure of a table is in its report.
func Run(ctx context.Context, p *project.Project, options Options, report func(refresh.Report)) (err error) {
	b := &backfill{Project: p, options: options, report: report, reported: map[string]bool{}}
	if b.scope, err = findScope(ctx, p, options); err != nil {
		return err
	}
	if len(b.chunks) == 0 {
		_, err := b.complete(ctx, nil)
		return err
	}
	var own []refresh.Chunk
	for i, chunk := range b.chunks {
		if options.Shards == 0 || i%options.Shards == options.Shard {
			own = append(own, chunk)
		}
	}
	mark, err := b.loadBookmark(ctx, len(own))
	if err != nil {
		return err
	}
	if first, last := b.chunks[0], b.chunks[len(b.chunks)-1]; options.Announce != nil {
		options.Announce(Range{first.Column, first.From, last.To, first.TimeZone, len(b.chunks), len(own), mark.Done})
	}
	if b.racing() && len(own) > 0 {
		if done, err := b.catchUp(ctx); !done {
			return err
		}
	}
	for _, chunk := range own[mark.Done:] {
		if done, err := b.complete(ctx, &chunk); !done {
			return err
		}
		b.advance(ctx, mark)
	}
	return nil
}

// racing reports whether other processes commit other chunks of the same tables.
func (b *backfill) racing() bool { return b.options.Shards > 1 && !b.options.DryRun }

// catchUp takes in the changes that wait, so that the chunks which follow change only their own ranges.
func (b *backfill) catchUp(ctx context.Context) (done bool, err error) {
	pass := runner.Pass{Options: b.options.Options, CatchUp: map[string]bool{}, DespiteSuspension: b.named}
	for key := range b.named {
		pass.CatchUp[key], b.reported[key] = true, true
	}
	return b.repeat(ctx, pass, nil)
}

// complete recomputes a chunk, or with nil everything.
func (b *backfill) complete(ctx context.Context, chunk *refresh.Chunk) (done bool, err error) {
	pass := runner.Pass{
		Options: b.options.Options, Backfills: map[string]*refresh.Backfill{}, DespiteSuspension: b.named,
	}
	pass.Tables = b.tables
	for key, column := range b.columns {
		if pass.Backfills[key] = new(refresh.Backfill); chunk != nil {
			pass.Backfills[key].Span = &delta.Span{Column: column, From: chunk.From, To: chunk.To}
			held := b.racing() && b.named[key] && !slices.ContainsFunc(b.graph.Ancestors(key), b.recomputes)
			pass.Backfills[key].Held, pass.Backfills[key].More = held, held && chunk.Number+b.options.Shards <= chunk.Of
		}
	}
	return b.repeat(ctx, pass, chunk)
}

func (b *backfill) recomputes(key string) bool {
	_, found := b.columns[key]
	return found
}

// repeat runs a pass until it has lost no race. One that has is not replayed: the next starts from the winner's commit.
func (b *backfill) repeat(ctx context.Context, pass runner.Pass, chunk *refresh.Chunk) (done bool, err error) {
	tries := maxOvertakes
	if b.options.Shards > 1 {
		// Any chunk of another shard may come first, but only once for each table.
		tries += len(b.chunks) * len(b.columns)
	}
	for ; ; tries-- {
		failed, overtaken := false, false
		err := pass.Run(ctx, b.Project, func(key string, report refresh.Report, failure error) {
			if errors.Is(failure, refresh.ErrOvertaken) && tries > 1 {
				overtaken = true
				return
			}
			if rests := failure == nil && report.Action == refresh.Skipped; pass.Backfills[key] != nil && !rests {
				report.Chunk = chunk
			}
			if failed = failed || failure != nil; failure == nil {
				delete(pass.Backfills, key)
				delete(pass.CatchUp, key)
			}
			b.tell(key, report, failure)
		})
		if err != nil || !overtaken {
			return err == nil && !failed, err
		}
		if b.options.Job != "" {
			// A job is one pass, and all its processes come to the same next one.
			pass.Job = project.Digest(pass.Job)
		}
		b.Log.Info("another run committed first, so this part of the backfill is computed again")
	}
}

// tell passes on a report, unless it repeats that a table had nothing to do.
func (b *backfill) tell(key string, report refresh.Report, failure error) {
	idle := !report.Action.Evaluated() || b.options.DryRun
	if idle && failure == nil && report.Chunk == nil && b.reported[key] {
		return
	}
	b.reported[key] = true
	b.report(report)
}
