package rel

import "github.com/refresher/refresher/internal/sq"

// IsFrugal reports whether the workspace must get by in as little memory as it can.
func (w *Workspace) IsFrugal() bool { return w.frugal }

// Own keeps z in a table that no other Set refers to, so that it can grow or be dropped.
func (w *Workspace) Own(z Set) Set {
	if z.IsEmpty() {
		return z
	}
	return w.Keep(Select(sq.Select{From: z.Query}, z.Cols, z.Weight()))
}

// Grow adds kept rows to a Set that came from Own, and is not empty.
func (w *Workspace) Grow(owned, more Set) Set {
	if w.Err == nil && !more.IsEmpty() {
		rows := Select(sq.Select{From: more.Query}, owned.Cols, more.Weight())
		w.Check(w.kernel.Run(w.Ctx, sq.F("INSERT INTO %s BY NAME %s", owned.Query, rows.Query)))
		owned.Size, owned.Unit = owned.Size+more.Size, owned.Unit && more.Unit
	}
	return owned
}

// Drop frees a Set that came from Own.
func (w *Workspace) Drop(owned Set) {
	if w.Err == nil && !owned.IsEmpty() {
		w.Check(w.kernel.Run(w.Ctx, "DROP TABLE "+owned.Query))
	}
}
