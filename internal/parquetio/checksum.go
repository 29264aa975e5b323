package parquetio

import (
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"hash/crc32"

	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
)

// checksumsKey is the footer key of the chunks' checksums: base64 of one
// little-endian CRC-32C for each column of each row group.
const checksumsKey = "refresher.checksums"

// footerTrailer is the length and the magic number that follow a footer.
const footerTrailer = 8

func checksum(data []byte) uint32 {
	return crc32.Checksum(data, crc32.MakeTable(crc32.Castagnoli))
}

// Seal vouches for a footer, which in turn vouches for each column chunk. It is
// kept outside the file, so that ranged reads can be checked.
type Seal struct {
	FooterSize int64  `json:"footer_size"`
	FooterCRC  uint32 `json:"footer_crc32c"`
}

// Seal returns the seal of a file that was written with checksums.
func (w Written) Seal() Seal {
	end := len(w.Data) - footerTrailer
	size := int(binary.LittleEndian.Uint32(w.Data[end:]))
	return Seal{FooterSize: int64(size + footerTrailer), FooterCRC: checksum(w.Data[end-size : end])}
}

// Check verifies an encoded footer. It suits Object.CheckFooter.
func (s Seal) Check(footer []byte) error {
	if checksum(footer) != s.FooterCRC {
		return fmt.Errorf("%w: the footer fails its checksum", ErrCorrupt)
	}
	return nil
}

// ChunkChecker returns a function for Scan.Check, from a verified footer.
func ChunkChecker(footer *metadata.FileMetaData) (func(group, leaf int, data []byte) error, error) {
	encoded := footer.KeyValueMetadata().FindValue(checksumsKey)
	if encoded == nil {
		return nil, fmt.Errorf("%w: the footer has no checksums", ErrCorrupt)
	}
	leaves := footer.Schema.NumColumns()
	sums, err := base64.StdEncoding.DecodeString(*encoded)
	if err != nil || len(sums) != crc32.Size*leaves*footer.NumRowGroups() {
		return nil, fmt.Errorf("%w: the footer's checksums do not match its row groups", ErrCorrupt)
	}
	return func(group, leaf int, data []byte) error {
		if checksum(data) != binary.LittleEndian.Uint32(sums[crc32.Size*(group*leaves+leaf):]) {
			return fmt.Errorf("%w: column %d of row group %d fails its checksum", ErrCorrupt, leaf, group)
		}
		return nil
	}, nil
}

// appendChecksums adds to the coming footer the checksums of the row groups,
// which are all in data.
func appendChecksums(file *pqarrow.FileWriter, data []byte) error {
	footer, err := file.FileMetadata()
	if err != nil {
		return err
	}
	var sums []byte
	for g := range footer.NumRowGroups() {
		group := footer.RowGroup(g)
		for leaf := range group.NumColumns() {
			chunk, err := group.ColumnChunk(leaf)
			if err != nil {
				return err
			}
			start := chunk.DataPageOffset()
			if chunk.HasDictionaryPage() {
				start = chunk.DictionaryPageOffset()
			}
			sums = binary.LittleEndian.AppendUint32(sums, checksum(data[start:start+chunk.TotalCompressedSize()]))
		}
	}
	return file.AppendKeyValueMetadata(checksumsKey, base64.StdEncoding.EncodeToString(sums))
}
