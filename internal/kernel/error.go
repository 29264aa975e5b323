package kernel

import (
	"encoding/json"
	"strconv"
	"strings"

	"github.com/duckdb/duckdb-go/v2/mapping"

	"github.com/refresher/refresher/internal/sq"
)

// Error is a failed statement.
type Error struct {
	// Message is DuckDB's, without its excerpt of the statement.
	Message string
	// Statement is what failed, and Offset the byte at fault in it, or -1.
	Statement sq.SQL
	Offset    int
	// Exhausted is set when memory, disk or the kernel itself gave out, so that
	// another way to compute the same rows is unlikely to fare better.
	Exhausted bool
}

func (e *Error) Error() string { return e.Message }

func resultError(result *mapping.Result, statement sq.SQL) error {
	err := newError(mapping.ResultError(result), statement)
	kind := mapping.ResultErrorType(result)
	err.Exhausted = kind == mapping.ErrorTypeOutOfMemory || kind == mapping.ErrorTypeErrorIO || kind == mapping.ErrorTypeFatal
	return err
}

// newError reads a message that is JSON, or plain if it came from a stream.
func newError(message string, statement sq.SQL) *Error {
	err := &Error{Statement: statement, Offset: -1}
	var detail struct {
		Message  string `json:"exception_message"`
		Position string `json:"position"`
	}
	if start := strings.IndexByte(message, '{'); start >= 0 && json.Unmarshal([]byte(message[start:]), &detail) == nil && detail.Message != "" {
		message = detail.Message
		if offset, bad := strconv.Atoi(detail.Position); bad == nil {
			err.Offset = offset
		}
	}
	message, _, _ = strings.Cut(message, "\nLINE ")
	message, _, _ = strings.Cut(message, "\nStack Trace:")
	err.Message = strings.TrimSpace(message)
	return err
}
