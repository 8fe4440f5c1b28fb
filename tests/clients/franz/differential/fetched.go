package main

import (
	"encoding/binary"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// batches adds the fields of fetched batches and of their records, each under its offset.
func (f *flattener) batches(path string, data []byte) {
	if len(data) == 0 {
		f.add(path, quote(data))
	}
	for len(data) > 0 {
		var batch kmsg.RecordBatch
		if batch.ReadFrom(data) != nil || batch.Length < crcEnd {
			f.add(path+".Truncated", "true")
			return
		}
		size, at := lengthEnd+batch.Length, fmt.Sprintf("%s[%d]", path, batch.FirstOffset)
		f.add(at+".ValidCRC", fmt.Sprint(checksum(data[:size]) == batch.CRC))
		f.add(at+".PartitionLeaderEpoch", fmt.Sprint(batch.PartitionLeaderEpoch))
		f.add(at+".Attributes", fmt.Sprint(batch.Attributes))
		f.add(at+".LastOffsetDelta", fmt.Sprint(batch.LastOffsetDelta))
		f.add(at+".MaxTimestamp", timestamp(batch.MaxTimestamp))
		f.add(at+".Producer", fmt.Sprintf("%s epoch=%d sequence=%d",
			f.names.value("ProducerID", batch.ProducerID), batch.ProducerEpoch, batch.FirstSequence))
		if err := f.records(at, batch); err != nil {
			f.add(at+".Records", "malformed")
		}
		data = data[size:]
	}
}

func (f *flattener) records(path string, batch kmsg.RecordBatch) error {
	codec := kgo.CompressionCodecType(batch.Attributes & codecBits)
	data, err := kgo.DefaultDecompressor().Decompress(batch.Records, codec)
	if err != nil {
		return err
	}
	for range batch.NumRecords {
		var record kmsg.Record
		length, prefix := binary.Varint(data)
		if record.ReadFrom(data) != nil || length < 0 || length > int64(len(data)-prefix) {
			return errMalformed
		}
		data = data[prefix+int(length):]
		millis := batch.FirstTimestamp + record.TimestampDelta64
		if batch.Attributes&logAppendTime != 0 {
			millis = batch.MaxTimestamp
		}
		f.add(fmt.Sprintf("%s.Records[%d]", path, batch.FirstOffset+int64(record.OffsetDelta)),
			timestamp(millis)+" "+contents(batch, record))
	}
	return nil
}

func contents(batch kmsg.RecordBatch, record kmsg.Record) string {
	markers := map[string]string{"\x00\x00\x00\x00": "ABORT", "\x00\x00\x00\x01": "COMMIT"}
	if marker, ok := markers[string(record.Key)]; ok && batch.Attributes&control != 0 {
		return fmt.Sprintf("%s value=%x", marker, record.Value)
	}
	words := []string{"key=" + quote(record.Key), "value=" + quote(record.Value)}
	for _, header := range record.Headers {
		words = append(words, "header:"+header.Key+"="+quote(header.Value))
	}
	return strings.Join(words, " ")
}
