package lake

import (
	"encoding/json"
	"fmt"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/refresher/refresher/lake/internal/scan"
)

const (
	positionVersion = 1
	icebergPosition = "iceberg"
)

// sourcePosition is the stored form of a position.
type sourcePosition struct {
	Version  int    `json:"version"`
	Type     string `json:"type"`
	Table    string `json:"table"`
	Snapshot *int64 `json:"snapshot,omitempty,string"` // as text, since JSON tools round large numbers
	Schema   int    `json:"schema"`
}

// HistoryLostError reports that a source can no longer tell what has changed
// since a position. Its present rows can still be read.
type HistoryLostError struct {
	Reason string
}

func (e *HistoryLostError) Error() string { return "history is lost: " + e.Reason }

// Position returns a small JSON text by which Since and At find this snapshot
// again, in any later run.
func (s *Snapshot) Position() []byte {
	p := sourcePosition{Version: positionVersion, Type: icebergPosition, Table: s.origin.metadata.TableUUID().String(), Schema: s.fields.ID}
	if s.head != nil {
		p.Snapshot = &s.head.SnapshotID
	}
	text, _ := json.Marshal(p) // numbers and strings always encode
	return text
}

// PositionSnapshot returns the Iceberg snapshot that a position needs, so that
// expiry can keep it. ok is false if it needs none.
func PositionSnapshot(position []byte) (tableUUID string, snapshotID int64, ok bool) {
	p, err := parsePosition(position)
	if err != nil || p.Type != icebergPosition || p.Snapshot == nil {
		return "", 0, false
	}
	return p.Table, *p.Snapshot, true
}

func parsePosition(text []byte) (sourcePosition, error) {
	var p sourcePosition
	err := json.Unmarshal(text, &p)
	if p.Version > positionVersion {
		return p, fmt.Errorf("the source position has version %d, and this program knows up to %d: upgrade it", p.Version, positionVersion)
	}
	if err != nil || p.Version < 1 {
		return p, &HistoryLostError{"the recorded position cannot be read"}
	}
	return p, nil
}

// locate returns a snapshot with the rows of a position, and its schema.
func (s *Snapshot) locate(position []byte) (*table.Snapshot, *iceberg.Schema, error) {
	p, err := parsePosition(position)
	if err != nil {
		return nil, nil, err
	}
	metadata := s.origin.metadata
	if p.Type != icebergPosition || p.Table != metadata.TableUUID().String() {
		return nil, nil, &HistoryLostError{"the table was dropped and created again, or replaced by another"}
	}
	fields := s.fields
	for _, schema := range metadata.Schemas() {
		if schema.ID == p.Schema {
			fields = schema
		}
	}
	if p.Snapshot == nil {
		return nil, fields, nil
	}
	if snapshot := metadata.SnapshotByID(*p.Snapshot); snapshot != nil {
		return snapshot, fields, nil
	}
	for _, child := range metadata.Snapshots() {
		if child.ParentSnapshotID != nil && *child.ParentSnapshotID == *p.Snapshot && scan.IsCompaction(&child) {
			return &child, fields, nil
		}
	}
	return nil, nil, &HistoryLostError{fmt.Sprintf("snapshot %d has expired", *p.Snapshot)}
}
