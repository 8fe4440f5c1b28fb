package main

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"reflect"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Positions in a record batch, and bits of its attributes.
const (
	lengthEnd     = 12
	crcEnd        = 21
	codecBits     = 0x07
	logAppendTime = 0x08
	control       = 0x20
)

// A batchSpec is what "Records=VALUES|WORD|WORD..." fills; ";" starts another batch.
// Attributes 16 is transactional, and 1 to 4 are the codecs.
type batchSpec struct {
	Values, Keys, Headers [][]byte
	Times                 []int64
	Attributes            int16
	Magic                 int8
	FirstOffset           int64
	ProducerID            int64
	ProducerEpoch         int16
	Sequence              int32
	// These are added to the true values.
	WrongCRC, WrongCount, WrongDelta int32
}

// Default makes a batch of no particular producer.
func (spec *batchSpec) Default() {
	*spec = batchSpec{Magic: 2, ProducerID: -1, ProducerEpoch: -1, Sequence: -1}
}

func (p *player) batches(text string) (encoded []byte) {
	for batch := range strings.SplitSeq(text, ";") {
		var spec batchSpec
		p.fill(reflect.ValueOf(&spec).Elem(), strings.Split("Values="+batch, "|"))
		encoded = append(encoded, spec.encode()...)
	}
	return encoded
}

func (spec batchSpec) encode() []byte {
	times := append(spec.Times, slices.Repeat([]int64{baseTime}, len(spec.Values)+1)...)
	count := int32(len(spec.Values))
	batch := kmsg.RecordBatch{
		FirstOffset:          spec.FirstOffset,
		PartitionLeaderEpoch: -1,
		Magic:                spec.Magic,
		Attributes:           spec.Attributes,
		LastOffsetDelta:      count - 1 + spec.WrongDelta,
		FirstTimestamp:       times[0],
		MaxTimestamp:         slices.Max(times[:max(count, 1)]),
		ProducerID:           spec.ProducerID,
		ProducerEpoch:        spec.ProducerEpoch,
		FirstSequence:        spec.Sequence,
		NumRecords:           count + spec.WrongCount,
		Records:              compress(spec.records(times), spec.Attributes&codecBits),
	}
	batch.Length = int32(len(batch.AppendTo(nil)) - lengthEnd)
	batch.CRC = checksum(batch.AppendTo(nil)) + spec.WrongCRC
	return batch.AppendTo(nil)
}

func (spec batchSpec) records(times []int64) (encoded []byte) {
	for i, value := range spec.Values {
		record := kmsg.Record{OffsetDelta: int32(i), TimestampDelta64: times[i] - times[0], Value: value}
		if i < len(spec.Keys) {
			record.Key = spec.Keys[i]
		}
		for _, header := range spec.Headers {
			record.Headers = append(record.Headers, kmsg.Header{Key: "h", Value: header})
		}
		// The length, still 0, takes the first byte.
		body := record.AppendTo(nil)[1:]
		encoded = append(binary.AppendVarint(encoded, int64(len(body))), body...)
	}
	return encoded
}

func compress(records []byte, codec int16) []byte {
	codecs := map[int16]kgo.CompressionCodec{
		1: kgo.GzipCompression(), 2: kgo.SnappyCompression(), 3: kgo.Lz4Compression(), 4: kgo.ZstdCompression(),
	}
	if chosen, ok := codecs[codec]; ok {
		records, _ = must(kgo.DefaultCompressor(chosen)).Compress(new(bytes.Buffer), records)
	}
	return records
}

func checksum(batch []byte) int32 {
	return int32(crc32.Checksum(batch[crcEnd:], crc32.MakeTable(crc32.Castagnoli)))
}
