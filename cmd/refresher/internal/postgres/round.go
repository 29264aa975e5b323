package postgres

import (
	"context"
	"errors"
	"slices"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"
)

// errAgain ends a round that another one may complete.
var errAgain = errors.New("other runs, or changes to the tables' definitions, keep coming in between")

// round is one try at bringing some sources of a database to one moment.
type round struct {
	*Database
	members []*member
	// others are the database's sources that the round leaves as they are.
	others   []*Landed
	sessions *sessions
	work     *workspace
	// slot is nil unless a member has mode changes. The moment is then at target.
	slot   *slot
	target lsn
	// visible is set while the moment is a snapshot whose position is not known yet.
	visible func(xid uint32) bool
	// madeSlot and madePublication are set if the round found none.
	madeSlot, madePublication bool
}

func (r *round) run(ctx context.Context) (err error) {
	defer func() {
		if !errors.Is(err, errAgain) && !errors.Is(err, errBusy) {
			r.removeUnused(ctx)
		}
		r.close(ctx)
	}()
	for _, step := range []func(context.Context) error{r.load, r.plan, r.fixMoment, r.drain, r.stage, r.commit} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	r.confirm(ctx)
	return nil
}

func (r *round) close(ctx context.Context) {
	for _, m := range r.members {
		if m.rows != nil {
			abort(ctx, m.rows)
		}
	}
	if r.slot != nil {
		disconnect(ctx, r.slot.conn)
	}
	r.sessions.close(ctx)
	r.work.close()
}

// live returns the members that have not failed and that pass a test.
func (r *round) live(test func(*member) bool) []*member {
	return slices.DeleteFunc(slices.Clone(r.members), func(m *member) bool { return m.err != nil || !test(m) })
}

// each calls do for those. A failure is that member's alone.
func (r *round) each(test func(*member) bool, do func(*member) error) error {
	for _, m := range r.live(test) {
		if err := do(m); err != nil && m.fail(err) != nil {
			return err
		}
	}
	return nil
}

func anyMember(*member) bool       { return true }
func inModeChanges(m *member) bool { return m.follows() }
func following(m *member) bool     { return m.following }
func reading(m *member) bool       { return !m.following || len(m.added) > 0 }

// load looks at the slot before the tables. In the other order, a faster run could put the slot ahead of them.
func (r *round) load(ctx context.Context) error {
	if users := r.live(inModeChanges); len(users) > 0 {
		var err error
		r.slot, err = openUsableSlot(ctx, r.tables)
		for _, m := range users {
			m.err = err
		}
	}
	var loads errgroup.Group
	loads.SetLimit(parallelTables)
	for _, m := range r.live(anyMember) {
		loads.Go(func() error {
			return m.fail(m.loadOwn(ctx))
		})
	}
	for _, l := range r.others {
		// One of them may have the last checkpoint. Without it, tables are read that could have followed.
		if r.slot != nil {
			loads.Go(func() error { return l.load(ctx) })
		}
	}
	_ = loads.Wait() // Those sources are not needed.
	return ctx.Err()
}

// fixMoment chooses the moment that all members are to reach. It comes after the tables were loaded, so it is
// not before any of them.
func (r *round) fixMoment(ctx context.Context) (err error) {
	readers := r.live(reading)
	if len(readers) == 0 {
		return nil
	}
	followed := len(r.live(inModeChanges)) > 0
	if followed && (r.exact || slices.ContainsFunc(readers, inModeChanges)) {
		conn, snapshot, position, err := r.slot.export(ctx)
		if err != nil {
			return err
		}
		defer disconnect(ctx, conn)
		r.sessions.exported, r.target, followed = snapshot, position, false
	}
	err = r.each(reading, func(m *member) error {
		return r.sessions.inSnapshot(ctx, m.Source, func(conn *pgx.Conn) error { return m.hold(ctx, conn) })
	})
	if err != nil || !followed || len(r.sessions.reading) == 0 {
		return err
	}
	// Tables in mode mirror get an ordinary snapshot, which waits for nobody. The drain finds its position.
	if r.visible, err = r.sessions.visibility(ctx); err != nil {
		return err
	}
	r.target, err = r.slot.now(ctx)
	return err
}

// drain gathers the changes of the members that follow the slot.
func (r *round) drain(ctx context.Context) error {
	followers := r.live(following)
	if len(followers) == 0 {
		return nil
	}
	defer r.announce(followers[0])()
	d := newDrain(followers, r.target)
	d.visible = r.visible
	peeked := d.peek(ctx, r.slot)
	if hasCode(peeked, codeBusy) {
		return errBusy
	}
	// Another run may have moved the slot just before the peek, or the server may have given it up.
	if err := r.slot.look(ctx); err != nil {
		return errors.Join(peeked, err)
	}
	for _, m := range followers {
		switch {
		case !r.slot.reaches(m.from):
			return errAgain
		case undecodable(peeked):
			m.lostTrack = peeked.Error()
		case peeked != nil:
			m.err = peeked
		case r.visible != nil && (d.disordered || d.end < m.from):
			r.exact = true
			return errAgain
		case d.restored(r.slot.confirmed):
			m.lostTrack = "the server was restored to an earlier time"
		}
	}
	r.target = d.end
	return r.checkTrack()
}

// checkTrack has the next round read the tables whose changes were of no use.
func (r *round) checkTrack() (err error) {
	for _, m := range r.live(func(m *member) bool { return m.lostTrack != "" }) {
		r.lostTrack[m.record.Snapshot], err = m.lostTrack, errAgain
	}
	return err
}

// stage writes every member's files before any is committed, so that the commits come close together.
func (r *round) stage(ctx context.Context) error {
	err := r.each(anyMember, func(m *member) error {
		r.progress(m.Source.Name.String(), "reading PostgreSQL")
		defer r.announce(m)()
		err := r.stageOne(ctx, m)
		if cleared := r.work.clear(ctx); err == nil {
			return cleared
		}
		return err
	})
	r.sessions.close(ctx)
	if err != nil {
		return err
	}
	return r.checkTrack()
}

func (r *round) stageOne(ctx context.Context, m *member) error {
	if !m.following {
		return r.sessions.inSnapshot(ctx, m.Source, func(conn *pgx.Conn) error {
			changed, err := m.read(ctx, conn, "")
			if err == nil && !changed && !m.follows() && m.record.Log.Slot == "" {
				m.rows = nil
			}
			return err
		})
	}
	for _, p := range m.added {
		err := r.sessions.inSnapshot(ctx, m.Source, func(conn *pgx.Conn) error {
			return m.events().addPart(ctx, conn, p)
		})
		if hasCode(err, codeNoPrivilege) {
			m.lostTrack = "its user may read the table, but not the new partition by itself"
			return nil
		} else if err != nil {
			return err
		}
	}
	return m.apply(ctx)
}
