"""Changes a table with the deltalake package, and copies it to DIR/NN/table after each step.

DIR/NN/want gets the rows that the package reads then, as a table of one plain file.
"""
import datetime as dt
import shutil
import sys
from decimal import Decimal

import pyarrow as pa
from deltalake import DeltaTable, write_deltalake

root, partition_by = sys.argv[1], sys.argv[2:] or None
path = f"{root}/table"
schema = pa.schema({
    "id": pa.int64(), "tiny": pa.int8(), "flag": pa.bool_(), "text": pa.string(), "day": pa.date32(),
    "at": pa.timestamp("us", "UTC"), "local": pa.timestamp("us"), "price": pa.decimal128(9, 2),
    "wide": pa.decimal128(30, 10), "ratio": pa.float64(), "raw": pa.binary(),
    "point": pa.struct({"x": pa.int32(), "tags": pa.list_(pa.string())}), "pairs": pa.map_(pa.string(), pa.int64()),
})


def rows(*ids):
    return pa.Table.from_pylist([{"id": i} if i % 5 == 0 else {
        "id": i, "tiny": -i, "flag": i % 2 == 0, "text": ["a b/c=%20+:", "é\U0001F600", "z" * 70 + "\U0001F600"][i % 3],
        "day": dt.date(1969, 12, 28) + dt.timedelta(i), "at": dt.datetime(2024, 1, i, 1, 2, 3, 999999, dt.timezone.utc),
        "local": dt.datetime(2024, 2, i, 0, 0, 0, 1), "price": Decimal(i) + Decimal("0.07"),
        "wide": Decimal("12345678901234567.0000000001") + i, "ratio": i / 3, "raw": bytes([i, 65]),
        "point": {"x": i, "tags": ["t", None]}, "pairs": [("k", i)],
    } for i in ids], schema)


def write(data, mode="append", **options):
    write_deltalake(path, data, mode=mode, partition_by=partition_by, **options)


def merge():
    merger = DeltaTable(path).merge(rows(2, 9), "s.id = t.id", source_alias="s", target_alias="t")
    merger.when_matched_update({"ratio": "t.ratio + 1"}).when_not_matched_insert_all().execute()


steps = [
    lambda: write(rows(1, 2, 3, 4, 5), configuration={"delta.enableChangeDataFeed": "true"}),
    lambda: write(rows(6, 7, 7)),
    lambda: DeltaTable(path).delete("id = 3"),
    lambda: DeltaTable(path).create_checkpoint(),
    lambda: DeltaTable(path).update({"ratio": "0.5"}, predicate="id > 5"),
    merge,
    lambda: write(rows(1, 10)),
    lambda: DeltaTable(path).optimize.compact(),
    lambda: DeltaTable(path).restore(1),
    lambda: DeltaTable(path).create_checkpoint(),
    lambda: DeltaTable(path).optimize.z_order(["id"]),
    lambda: write(rows(11, 1), mode="overwrite"),
]
for number, step in enumerate(steps):
    step()
    shutil.copytree(path, f"{root}/{number:02}/table")
    write_deltalake(f"{root}/{number:02}/want", DeltaTable(path).to_pyarrow_table())
