package kernel

import (
	"encoding/json"
	"maps"
	"slices"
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
	// Invalid is set when the statement is at fault and not the rows that it met:
	// it does not parse or bind, or it broke one of DuckDB's own assertions.
	Invalid bool

	cause error
}

func (e *Error) Error() string { return e.Message }

// invalidKinds has the kinds of error that make a statement Invalid. Preparing a
// statement reports only a kind's name.
var invalidKinds = map[string]mapping.ErrorType{
	"Parser":   mapping.ErrorTypeParser,
	"Syntax":   mapping.ErrorTypeSyntax,
	"Binder":   mapping.ErrorTypeBinder,
	"Catalog":  mapping.ErrorTypeCatalog,
	"INTERNAL": mapping.ErrorTypeInternal,
}

func resultError(result *mapping.Result, statement sq.SQL) error {
	err := newError(mapping.ResultError(result), statement)
	switch kind := mapping.ResultErrorType(result); kind {
	case mapping.ErrorTypeOutOfMemory, mapping.ErrorTypeErrorIO, mapping.ErrorTypeFatal:
		if !err.Exhausted {
			err.Exhausted = true
			err.reword(kind == mapping.ErrorTypeOutOfMemory)
		}
	default:
		err.Invalid = slices.Contains(slices.Collect(maps.Values(invalidKinds)), kind)
	}
	return err
}

// newError reads a message that is JSON, or plain if it came from a stream.
func newError(message string, statement sq.SQL) *Error {
	err := &Error{Statement: statement, Offset: -1}
	var detail struct {
		Kind     string `json:"exception_type"`
		Message  string `json:"exception_message"`
		Position string `json:"position"`
	}
	start := strings.IndexByte(message, '{')
	if start >= 0 && json.Unmarshal([]byte(message[start:]), &detail) == nil && detail.Message != "" {
		message = detail.Message
		_, err.Invalid = invalidKinds[detail.Kind]
		err.Exhausted = detail.Kind == "Out of Memory"
		if offset, bad := strconv.Atoi(detail.Position); bad == nil {
			err.Offset = offset
		}
	}
	message, _, _ = strings.Cut(message, "\nLINE ")
	message, _, _ = strings.Cut(message, "\nStack Trace:")
	if err.Message = withOurAdvice(strings.TrimSpace(message)); err.Exhausted {
		err.reword(true)
	}
	return err
}
