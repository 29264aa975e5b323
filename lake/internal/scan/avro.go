package scan

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
)

// avroFile is an Avro file split after the pairs of its header, which iceberg-go
// neither shows nor lets a caller correct.
type avroFile struct {
	header map[string]string
	rest   []byte
}

const avroMagic = "Obj\x01"

func splitAvro(file []byte) (avroFile, error) {
	rest, isAvro := bytes.CutPrefix(file, []byte(avroMagic))
	in, header := avroCursor{rest: rest}, map[string]string{}
	for pairs := in.long(); isAvro && pairs != 0; pairs = in.long() {
		if pairs < 0 {
			pairs = -pairs
			in.long() // the block's size
		}
		for ; pairs > 0 && !in.failed; pairs-- {
			key := in.text()
			header[key] = in.text()
		}
	}
	if !isAvro || in.failed {
		return avroFile{}, errors.New("it is damaged, or is not an Avro file")
	}
	return avroFile{header, in.rest}, nil
}

func (f avroFile) reader() io.Reader {
	header := binary.AppendVarint([]byte(avroMagic), int64(len(f.header)))
	for key, value := range f.header {
		header = append(binary.AppendVarint(header, int64(len(key))), key...)
		header = append(binary.AppendVarint(header, int64(len(value))), value...)
	}
	return io.MultiReader(bytes.NewReader(append(header, 0)), bytes.NewReader(f.rest))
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
