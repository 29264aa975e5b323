package main

import (
	"github.com/spf13/cobra"

	"github.com/refresher/refresher/internal/refresh"
)

func (a *app) backfillCommand() *cobra.Command {
	return a.refreshing(&cobra.Command{
		Use:   "backfill TABLE",
		Short: "Recompute a whole table and its state",
		Long: `Recompute a whole table and its state, after refreshing the tables that it reads.

Only the difference to the stored rows is committed, so the tables that read this
one stay incremental.`,
		Example: "  refresher backfill mart.daily_revenue",
		Args:    oneArgument("a table's name"),
	}, refresh.RunOptions{Backfill: true})
}
