package deltalog

import (
	"context"
	"maps"
	"slices"
)

// state is the outcome of replaying a log.
type state struct {
	header
	live map[fileKey]*File
}

// undo holds, for each key that was touched, its file before, or nil.
type undo map[fileKey]*File

func (l *log) stateAt(ctx context.Context, version int64) (*state, error) {
	base, err := l.baseOf(ctx, version)
	if err != nil {
		return nil, err
	}
	start := &entry{}
	if base >= 0 {
		if start, err = l.checkpoint(ctx, base); err != nil {
			return nil, err
		}
	}
	commits, err := l.commitsAfter(ctx, base, version)
	if err != nil {
		return nil, err
	}
	s := &state{live: make(map[fileKey]*File, len(start.actions))}
	s.apply(start, nil)
	for _, c := range commits {
		s.apply(c, nil)
	}
	return s, nil
}

// apply replays an entry, and notes in touched, unless that is nil, what it replaced.
func (s *state) apply(e *entry, touched undo) {
	s.header = e.or(s.header)
	for _, a := range e.actions {
		key := a.key()
		if _, noted := touched[key]; !noted && touched != nil {
			touched[key] = s.live[key]
		}
		if a.removes {
			delete(s.live, key)
		} else {
			s.live[key] = &a.File
		}
	}
}

// Step is the files that differ between the ends of a stretch of the log. A data
// file is on both sides if it got another deletion vector.
type Step struct{ Before, After []*File }

func (s Step) empty() bool { return len(s.Before)+len(s.After) == 0 }

// stepFrom returns how the state differs from what it was.
func (s *state) stepFrom(touched undo) (step Step) {
	for key, was := range touched {
		is := s.live[key]
		if was != nil && is != nil && maps.Equal(was.Partition, is.Partition) {
			continue
		}
		if was != nil {
			step.Before = append(step.Before, was)
		}
		if is != nil {
			step.After = append(step.After, is)
		}
	}
	slices.SortFunc(step.Before, byLocation)
	slices.SortFunc(step.After, byLocation)
	return step
}
