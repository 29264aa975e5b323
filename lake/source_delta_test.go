package lake_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/refresher/refresher/delta/zset"
	"github.com/refresher/refresher/internal/store"
	"github.com/refresher/refresher/internal/testkit/deltatest"
	"github.com/refresher/refresher/lake"
)

type deltaRow = deltatest.Object

// tryDelta pins a table as a new run would, with nothing cached.
func tryDelta(ctx context.Context, t *testing.T, table *deltatest.Table, earlier ...[]byte) (*lake.Snapshot, error) {
	return coldCatalog(t, table.Folder).PinDelta(ctx, table.Folder, earlier...)
}

func pinDelta(t *testing.T, table *deltatest.Table, earlier ...[]byte) *lake.Snapshot {
	t.Helper()
	return sure(tryDelta(t.Context(), t, table, earlier...))(t)
}

func deltaChange(ctx context.Context, t *testing.T, table *deltatest.Table, position []byte) (bag, error) {
	now, err := tryDelta(ctx, t, table, position)
	if err != nil {
		return nil, err
	}
	source, err := now.Since(ctx, position)
	if err != nil {
		return nil, err
	}
	change, err := readBag(source.Change(ctx, namesIn(now.Schema())))
	if len(change) > 0 && (source.ChangeSize() == 0 || now.Unchanged(position)) {
		t.Fatalf("a change of %d rows was said to be empty", len(change))
	}
	return change, err
}

func wantDeltaChange(t *testing.T, table *deltatest.Table, position []byte, rows ...string) *traffic {
	t.Helper()
	ctx, seen := watchTraffic(t)
	sure(deltaChange(ctx, t, table, position))(t).mustBe(t, bagOf(rows...), "the change")
	return seen
}

// numbersInDelta returns a table with a file for each id, and its position.
func numbersInDelta(t *testing.T, ids ...any) (*deltatest.Table, []byte) {
	table := deltatest.New(t, "id long")
	for _, id := range ids {
		table.Append(idRows(id)...)
	}
	return table, pinDelta(t, table).Position()
}

func changeDeltaAtRandom(random *rand.Rand, table *deltatest.Table, earlier []*deltatest.File) {
	rows := make([]deltaRow, 1+random.IntN(5))
	for i := range rows {
		rows[i] = deltaRow{
			"id":   []any{nil, 1, 2, 3, 4}[random.IntN(5)],
			"part": []any{nil, "a", "b c%/"}[random.IntN(3)],
		}
	}
	choice := random.IntN(8)
	if len(table.Live) == 0 || choice == 0 {
		table.Append(rows...)
		return
	}
	one := []*deltatest.File{table.Live[random.IntN(len(table.Live))]}
	switch choice {
	case 1:
		table.Swap(true, one, table.Files(append(one[0].Rows(), rows...)...)...)
	case 2, 3:
		table.Swap(true, one,
			table.Without(one[0], []string{"i", "u", "p"}[random.IntN(3)], random.IntN(max(len(one[0].Rows()), 1))))
	case 4:
		table.Optimize()
	case 5:
		table.Restore(earlier)
	case 6: // a file that is added twice has its rows once
		table.Swap(random.IntN(2) == 0, nil, one...)
	case 7: // one that is removed twice loses them once
		table.Swap(true, one)
		table.Swap(true, one)
	}
}

func TestDeltaOldRowsPlusChangeAreNewRows(t *testing.T) {
	for seed := range 6 {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(uint64(seed), 0))
			table := deltatest.New(t, "id long", "part string")
			if table.Mapping = []string{"", "name", "id"}[seed%3]; seed%4 > 0 {
				table.PartitionBy = []string{"part"}
			}
			table.Commit()
			positions, contents, files := [][]byte{pinDelta(t, table).Position()}, []bag{{}}, [][]*deltatest.File{nil}
			for range 25 {
				then := random.IntN(len(positions))
				changeDeltaAtRandom(random, table, files[then])
				switch random.IntN(5) {
				case 0:
					table.Checkpoint(deltatest.Checkpoints[random.IntN(len(deltatest.Checkpoints))])
				case 1:
					table.Checksum()
				}
				now := pinDelta(t, table, positions[then])
				want := expectedRows(t, now.Schema(), table.Rows())
				rowsIn(t, now).mustBe(t, want, "the rows")
				rowsInPieces(t, now, 3).mustBe(t, want, "the pieces")
				if now.Size() != want.size() {
					t.Fatalf("the size is %d, want %d", now.Size(), want.size())
				}
				for _, from := range []int{then, len(positions) - 1} {
					contents[from].plus(sure(deltaChange(t.Context(), t, table, positions[from]))(t)).
						mustBe(t, want, "old rows plus change")
				}
				old := sure(now.At(positions[then]))(t)
				rowsIn(t, old).mustBe(t, contents[then], "the rows at a position")
				back := sure(old.Since(t.Context(), now.Position()))(t)
				want.plus(sure(readBag(back.Change(t.Context(), []string{"id", "part"})))(t)).
					mustBe(t, contents[then], "the change backwards")
				checkDeltaLookups(t, now, table)
				positions, contents, files = append(positions, now.Position()), append(contents, want), append(files,
					table.Live)
			}
		})
	}
}

func checkDeltaLookups(t *testing.T, now *lake.Snapshot, table *deltatest.Table) {
	for column, keys := range map[string][]any{"id": {nil, 2}, "part": {nil, "b c%/"}} {
		for _, key := range keys {
			want := slices.DeleteFunc(table.Rows(), func(row deltaRow) bool { return row[column] != key })
			got := sure(readBag(now.Rows(t.Context(), []string{"id", "part"}, keyFilter(t, now, column, key))))(t)
			got.mustBe(t, expectedRows(t, now.Schema(), want), fmt.Sprint("the rows with ", column, " = ", key))
		}
	}
}

func TestDeltaReadsEveryKindOfCheckpoint(t *testing.T) {
	for _, kind := range deltatest.Checkpoints {
		t.Run(kind, func(t *testing.T) {
			table := deltatest.New(t, "id long", "part string")
			table.Mapping, table.PartitionBy = "name", []string{"part"}
			table.Append(deltaRow{"id": 1, "part": "a"}, deltaRow{"id": 2, "part": "a"}, deltaRow{"id": 3},
				deltaRow{"id": 4, "part": "b"})
			table.Swap(true, table.Live[1:2], table.Without(table.Live[1], "u", 0))
			table.Checkpoint(kind)
			table.Clean(0, 1)
			table.Delete(table.LogName(1, "json"))
			first := pinDelta(t, table)
			rowsIn(t, first).mustBe(t, bagOf("2,a", "3,null", "4,b"), "the checkpoint alone")
			table.Swap(true, table.Live[2:])
			wantDeltaChange(t, table, first.Position(), "- 2,a")
		})
	}
}

func TestDeltaIgnoresUnfinishedCheckpointsAndStrayFiles(t *testing.T) {
	for part := 1; part <= 3; part++ {
		table, _ := numbersInDelta(t, 1, 2, 3, 4)
		table.Checkpoint("multi-part")
		table.Delete(table.LogName(3, fmt.Sprintf("checkpoint.%010d.*", part)))
		table.Write(table.LogName(3, "checkpoint.parquet"), nil)
		for _, name := range []string{table.LogName(3, "crc"), table.LogName(4, "json.tmp"),
			"_delta_log/_last_checkpoint"} {
			table.Write(name, []byte("{half"))
		}
		rowsIn(t, pinDelta(t, table)).mustBe(t, bagOf("1", "2", "3", "4"), "the rows")
	}
}

func TestDeltaSaysWhyHistoryIsLost(t *testing.T) {
	for reason, lose := range map[string]func(*deltatest.Table){
		"version 1 was cleaned from the log": func(table *deltatest.Table) {
			table.Append(idRows(3)...)
			table.Checkpoint("classic")
			table.Clean(0, 2)
		},
		"a file was vacuumed": func(table *deltatest.Table) {
			table.Swap(true, table.Live)
			table.Delete("*.parquet")
		},
		"vacuumed (reading the deletion vector": func(table *deltatest.Table) {
			table.Swap(true, table.Live[:1], table.Without(table.Live[0], "u", 0))
			table.Optimize()
			table.Delete("ab/*.bin")
		},
		"dropped and created again": func(table *deltatest.Table) {
			table.Clean(0, 2)
			table.ID, table.Version, table.Live = "second", -1, nil
			table.Append(idRows(1)...)
		},
		"the log ends at version 0": func(table *deltatest.Table) {
			table.Clean(1, 2)
			table.Live = table.Live[:1]
		},
		"commit 1 of the log was replaced": func(table *deltatest.Table) {
			table.Version, table.Live = 0, table.Live[:1]
			table.Append(idRows(5)...)
		},
	} {
		t.Run(reason, func(t *testing.T) {
			table, position := numbersInDelta(t, 1, 2)
			lose(table)
			_, err := deltaChange(t.Context(), t, table, position)
			if wantWords(t, err, reason); !errors.As(err, new(*lake.HistoryLostError)) {
				t.Fatalf("%v is not a HistoryLostError", err)
			}
			now := pinDelta(t, table, position)
			if rowsIn(t, now).
				mustBe(t, expectedRows(t, now.Schema(), table.Rows()), "the rows"); now.Unchanged(position) {
				t.Error("the table is said to be unchanged")
			}
		})
	}
}

func TestDeltaLiveFileThatIsMissingIsNotLostHistory(t *testing.T) {
	table, position := numbersInDelta(t, 1)
	table.Append(idRows(2)...)
	table.Delete("*.parquet")
	if _, err := deltaChange(t.Context(), t, table, position); !errors.Is(err, store.ErrNotFound) {
		t.Fatalf("got %v, want the missing file", err)
	}
}

func TestDeltaBridgesWhatItCanOfACleanedLog(t *testing.T) {
	t.Run("commits between the ends", func(t *testing.T) {
		table, position := numbersInDelta(t, 1, 2)
		table.Swap(true, table.Live[:1])
		table.Append(idRows(3)...)
		table.Checkpoint("classic")
		table.Clean(2, 3)
		wantDeltaChange(t, table, position, "- 1", "3")
	})
	t.Run("the version before a compaction", func(t *testing.T) {
		table, position := numbersInDelta(t, 1, 2)
		table.Optimize()
		table.Checkpoint("classic")
		table.Clean(0, 2)
		table.Append(idRows(3)...)
		wantDeltaChange(t, table, position, "3")
	})
}

func TestDeltaDoubtsAClaimOfNoChange(t *testing.T) {
	table, position := numbersInDelta(t, 1, 2)
	table.Swap(false, table.Live, table.Files(idRows(1)...)...)
	table.Swap(false, nil, table.Files(idRows(3)...)...)
	wantDeltaChange(t, table, position, "- 2", "3")
}

func TestDeltaFailsWhenAnyRequestDoes(t *testing.T) {
	table, position := numbersInDelta(t, 1, 2)
	table.Checkpoint("v2.json")
	table.Swap(true, table.Live[:1], table.Without(table.Live[0], "u", 0))
	table.Append(idRows(3)...)
	for at := int64(0); ; at++ {
		fault := &store.Fault{At: at}
		change, err := deltaChange(store.WithHook(t.Context(), fault.Hook), t, table, position)
		if !fault.Fired() {
			sure(change, err)(t).mustBe(t, bagOf("- 1", "3"), "the change")
			return
		}
		if !errors.Is(err, store.ErrInjected) {
			t.Fatalf("request %d failed, and the error is %v", at, err)
		}
	}
}

func TestDeltaRefusesByName(t *testing.T) {
	schema := func(fields string) func(*deltatest.Table) {
		return func(table *deltatest.Table) {
			table.Commit(table.HeaderWith(`{"type":"struct","fields":[` + fields + `]}`)...)
		}
	}
	vector := func(key string, value any) func(*deltatest.Table) {
		return func(table *deltatest.Table) {
			f := table.Without(table.Live[0], "u", 0)
			f.Vector[key] = value
			table.Swap(true, table.Live[:1], f)
		}
	}
	commit := func(text string) func(*deltatest.Table) {
		return func(table *deltatest.Table) { table.Write(table.LogName(2, "json"), []byte(text)) }
	}
	for words, spoil := range map[string]func(*deltatest.Table){
		"reader feature catalogManaged": commit(
			`{"protocol":{"minReaderVersion":3,"readerFeatures":["timestampNtz","catalogManaged"]}}`),
		"reader version 4":               commit(`{"protocol":{"minReaderVersion":4}}`),
		"stored as orc":                  commit(`{"metaData":{"format":{"provider":"orc"}}}`),
		`mapping mode "hash"`:            commit(`{"metaData":{"configuration":{"delta.columnMapping.mode":"hash"}}}`),
		"02.json is damaged: line 2":     commit("{}\n{\"add\":{\"pa"),
		"it is empty":                    commit(""),
		"has no path":                    commit(`{"remove":{}}`),
		"cannot be read as variants":     schema(`{"name":"id","type":"variant"}`),
		"type interval day":              schema(`{"name":"id","type":{"type":"array","elementType":"interval day"}}`),
		"int64 cannot be read as utf8":   schema(`{"name":"id","type":"string"}`),
		"int64 cannot be read as float6": schema(`{"name":"id","type":"double"}`),
		"used twice":                     schema(`{"name":"id","type":"long"},{"name":"ID","type":"long"}`),
		`storage type "x"`:               vector("storageType", "x"),
		"the checksum is wrong":          vector("offset", 5),
		"does not hold the 2 positions":  vector("cardinality", 2),
		"beyond the file": func(table *deltatest.Table) {
			table.Swap(true, table.Live[:1], table.Without(table.Live[0], "i", 1))
		},
		"twice, with different deletion vectors": func(table *deltatest.Table) {
			table.Swap(true, nil, table.Without(table.Live[0], "i", 0))
		},
		"commit 0 is missing": func(table *deltatest.Table) { table.Clean(0, 1) },
		"01.crc says 1": func(table *deltatest.Table) {
			table.Live = table.Live[:1]
			table.Checksum()
		},
		"_sidecars": func(table *deltatest.Table) {
			table.Checkpoint("v2.json")
			table.Delete("_delta_log/_sidecars/*")
		},
		"the file has no field ids": func(table *deltatest.Table) {
			table.Mapping = "id"
			table.Commit(table.Header()...)
		},
		"lacks the feature columnMapping": func(table *deltatest.Table) {
			table.Mapping, table.Features = "name", nil
			table.Commit(table.Header()...)
		},
		`partition value "1.5"`: func(table *deltatest.Table) {
			table.Live[0].Partition["id"] = "1.5"
			table.Swap(true, nil, table.Live[0])
		},
	} {
		t.Run(words, func(t *testing.T) {
			table, _ := numbersInDelta(t, 1, 2)
			spoil(table)
			now, err := tryDelta(t.Context(), t, table)
			if err == nil {
				_, err = readBag(now.Rows(t.Context(), []string{"id"}, zset.Filter{}))
			}
			if wantWords(t, err, words); errors.Is(err, lake.ErrNotFound) {
				t.Errorf("a table that is refused is said not to exist: %v", err)
			}
		})
	}
	if _, err := tryDelta(t.Context(), t, deltatest.New(t)); !errors.Is(err, lake.ErrNotFound) {
		t.Errorf("an empty folder gives %v", err)
	}
}

// One process may read a version from its commits, and another from a checkpoint that leaves the statistics out.
func TestDeltaPiecesFitWithAndWithoutStatistics(t *testing.T) {
	table := deltatest.New(t, "id long")
	var ids []any
	for id := range 12 {
		ids = append(ids, id)
		table.Append(idRows(ids...)...)
	}
	with := pinDelta(t, table)
	want := rowsIn(t, with)
	for _, file := range table.Live {
		file.Stats = ""
	}
	table.Checkpoint("classic")
	without := pinDelta(t, table)
	if with.Size() == without.Size() {
		t.Fatal("the checkpoint was not read")
	}
	got := bag{}
	for n, s := range []*lake.Snapshot{with, without} {
		got = got.plus(sure(readBag(s.Piece(n, 2).Rows(t.Context(), []string{"id"}, zset.Filter{})))(t))
	}
	got.mustBe(t, want, "the pieces")
}
