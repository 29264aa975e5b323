package asof

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/refresher/refresher/cmd/refresher/internal/status"
	"github.com/refresher/refresher/lake"
)

// claim is the snapshot of a table that a revision needs: one that it read, or itself.
type claim struct {
	lake.Version
	by *node
	in *revision
}

// needs returns what one of n's revisions needs of a table, if anything.
func (n *node) needs(table *node, r *revision) (c claim, found bool) {
	if table == n {
		own := n.current.Version()
		own.Snapshot = &r.ID
		return claim{own, n, r}, true
	}
	at := slices.Index(r.inputs, table)
	if at < 0 {
		return c, false
	}
	return claim{r.sources[at].Version, n, r}, true
}

// agree rules out revisions, newest first, until the newest that are left need the same of every table. It returns
// what that is. A revision goes only if it is part of no common point, so the one that remains is the newest.
func (g *graph) agree(ctx context.Context) (map[*node]claim, error) {
	for {
		claims, conflict := g.gather()
		if conflict == nil {
			return claims, nil
		}
		if err := g.settle(ctx, *conflict); err != nil {
			return nil, err
		}
	}
}

// conflict is two claims on different rows of one table.
type conflict struct {
	table *node
	a, b  claim
}

// gather follows the newest revisions up from the tables that are to be read, until it meets a conflict.
func (g *graph) gather() (map[*node]claim, *conflict) {
	claims, queue := map[*node]claim{}, slices.Clone(g.named)
	for i := 0; i < len(queue); i++ {
		n := queue[i]
		if !n.linked {
			continue
		}
		newest := n.revisions[0]
		for _, table := range append([]*node{n}, newest.inputs...) {
			c, _ := n.needs(table, newest)
			if first, claimed := claims[table]; !claimed {
				claims[table] = c
			} else if !table.same(first.Version, c.Version) {
				return nil, &conflict{table, first, c}
			}
			if !slices.Contains(queue, table) {
				queue = append(queue, table)
			}
		}
	}
	return claims, nil
}

// settle ends a conflict: the snapshots turn out to have the same rows, or the claimants go back.
func (g *graph) settle(ctx context.Context, c conflict) error {
	switch same, err := g.sameFiles(ctx, c); {
	case err != nil && !isLost(err):
		return fmt.Errorf("compare two snapshots of %s: %w", c.table.name, err)
	case same:
		c.table.join(keyOf(c.a.Version), keyOf(c.b.Version))
		return nil
	}
	a, b := c.a.by, c.b.by
	// offered has the newest of b's revisions for each of the table's states.
	offered := map[key]int{}
	for j, r := range slices.Backward(b.revisions) {
		if need, found := b.needs(c.table, r); found {
			offered[c.table.class(keyOf(need.Version))] = j
		}
	}
	for i, r := range a.revisions {
		if need, found := a.needs(c.table, r); found {
			if j, common := offered[c.table.class(keyOf(need.Version))]; common {
				a.revisions, b.revisions = a.revisions[i:], b.revisions[j:]
				return nil
			}
		}
	}
	// Before an edit, one of them may not have read the table.
	for _, n := range []*node{a, b} {
		indifferent := func(r *revision) bool { return n != c.table && !slices.Contains(r.inputs, c.table) }
		if i := slices.IndexFunc(n.revisions, indifferent); i >= 0 {
			n.revisions = n.revisions[i:]
			return nil
		}
	}
	return g.noCommonPoint(c.table, a, b)
}

// sameFiles asks what a refresh asks before it leaves a table as it is. That also sees through the compaction of a
// Delta table, another engine's empty commit, and a file that came and went.
func (g *graph) sameFiles(ctx context.Context, c conflict) (bool, error) {
	if c.table.current == nil {
		return false, nil
	}
	from, err := g.open(ctx, c.table, c.a)
	if err != nil {
		return false, err
	}
	to, err := g.open(ctx, c.table, c.b)
	if err != nil {
		return false, err
	}
	change, err := to.Since(ctx, from.Position())
	return err == nil && change.ChangeSize() == 0, err
}

func (g *graph) noCommonPoint(table, a, b *node) error {
	if a == table {
		a, b = b, a
	}
	if b == table {
		return fmt.Errorf("no common point remains: %s rests on no snapshot of %s that fits; %s",
			a.name, b.name, g.advice())
	}
	return fmt.Errorf("no common point remains: %s and %s have no snapshots that rest on the same snapshot of %s; %s",
		a.name, b.name, table.name, g.advice())
}

func (g *graph) advice() string {
	if !g.options.At.IsZero() {
		return "choose a later time"
	}
	if at := slices.IndexFunc(g.named, func(n *node) bool { return n.undefined }); at >= 0 {
		return fmt.Sprintf("refresh %s where it is defined, and the others before their sources change again",
			g.named[at].name)
	}
	advice := "refresh them together with: refresher run --force"
	for _, n := range g.named {
		if n.followed {
			advice += " " + status.ShellWord(n.name.String())
		}
	}
	return advice
}

func listOf(nodes []*node) string {
	var names []string
	for _, n := range nodes {
		names = append(names, n.name.String())
	}
	return strings.Join(names, ", ")
}
