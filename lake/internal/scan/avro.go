package scan

import (
	"bytes"
	"encoding/binary"
	"io"
)

// withHeaderValue returns an Avro file whose header has a value under a key. If
// the header cannot be followed, the file is returned for the decoder to reject.
func withHeaderValue(file []byte, key, value string) io.Reader {
	const magic = 4
	if len(file) < magic {
		return bytes.NewReader(file)
	}
	in := avroCursor{rest: file[magic:]}
	header := appendAvroPair(bytes.Clone(file[:magic]), key, value)
	for pairs := in.long(); pairs != 0; pairs = in.long() {
		if pairs < 0 {
			pairs = -pairs
			in.long() // the block's size
		}
		for ; pairs > 0 && !in.failed; pairs-- {
			if k, v := in.text(), in.text(); k != key {
				header = appendAvroPair(header, k, v)
			}
		}
	}
	if in.failed {
		return bytes.NewReader(file)
	}
	return io.MultiReader(bytes.NewReader(append(header, 0)), bytes.NewReader(in.rest))
}

// appendAvroPair appends a map block of one pair.
func appendAvroPair(to []byte, key, value string) []byte {
	to = binary.AppendVarint(to, 1)
	to = append(binary.AppendVarint(to, int64(len(key))), key...)
	return append(binary.AppendVarint(to, int64(len(value))), value...)
}

// avroCursor reads zeros and empty strings once it has failed.
type avroCursor struct {
	rest   []byte
	failed bool
}

func (c *avroCursor) long() int64 {
	n, length := binary.Varint(c.rest)
	if length <= 0 {
		c.rest, c.failed = nil, true
		return 0
	}
	c.rest = c.rest[length:]
	return n
}

func (c *avroCursor) text() string {
	n := c.long()
	if n < 0 || n > int64(len(c.rest)) {
		c.rest, c.failed = nil, true
		return ""
	}
	text := string(c.rest[:n])
	c.rest = c.rest[n:]
	return text
}
