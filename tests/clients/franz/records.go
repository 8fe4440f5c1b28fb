package main

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

type header struct {
	Key   string `json:"key"`
	Value []byte `json:"value"`
}

type row struct {
	Partition int32    `json:"partition"`
	Offset    int64    `json:"offset"`
	Timestamp *int64   `json:"timestamp"`
	Key       []byte   `json:"key"`
	Value     []byte   `json:"value"`
	Headers   []header `json:"headers"`
}

var codecs = map[string]kgo.CompressionCodec{
	"none":   kgo.NoCompression(),
	"gzip":   kgo.GzipCompression(),
	"snappy": kgo.SnappyCompression(),
	"lz4":    kgo.Lz4Compression(),
	"zstd":   kgo.ZstdCompression(),
}

func (r row) toRecord(topic string) *kgo.Record {
	record := &kgo.Record{Topic: topic, Partition: r.Partition, Key: r.Key, Value: r.Value}
	if r.Timestamp != nil {
		record.Timestamp = time.UnixMilli(*r.Timestamp)
	}
	for _, h := range r.Headers {
		record.Headers = append(record.Headers, kgo.RecordHeader(h))
	}
	return record
}

func rowOf(record *kgo.Record) row {
	timestamp := record.Timestamp.UnixMilli()
	r := row{record.Partition, record.Offset, &timestamp, record.Key, record.Value, nil}
	for _, h := range record.Headers {
		r.Headers = append(r.Headers, header(h))
	}
	return r
}

// produce sends the request's records and returns each one's error, nil if it was accepted.
func produce(ctx context.Context, seed kgo.Opt, req request) []error {
	opts := []kgo.Opt{seed, kgo.AllowAutoTopicCreation(), kgo.RecordPartitioner(kgo.ManualPartitioner())}
	if req.Codec != "" {
		opts = append(opts, kgo.ProducerBatchCompression(codecs[req.Codec]))
	}
	if req.OneBatch {
		opts = append(opts, kgo.ManualFlushing())
	}
	client := connect(opts...)
	defer client.Close()
	errs := make([]error, len(req.Records))
	for i, r := range req.Records {
		client.Produce(ctx, r.toRecord(req.Topic), func(_ *kgo.Record, err error) { errs[i] = err })
	}
	flushed := client.Flush(ctx)
	return append(errs, flushed)
}

// consume reads until the last offset of every partition has gone by.
func consume(ctx context.Context, seed kgo.Opt, topic string) ([]row, error) {
	// franz-go does not tell its position, so control records are the only sign that it has
	// passed a stretch of offsets with nothing to deliver.
	client := connect(seed, kgo.ConsumeTopics(topic), kgo.KeepControlRecords())
	defer client.Close()
	listed, err := kadm.NewClient(client).ListEndOffsets(ctx, topic)
	if err := errors.Join(err, listed.Error()); err != nil {
		return nil, err
	}
	ends := map[int32]int64{}
	for partition, end := range listed[topic] {
		if end.Offset > 0 {
			ends[partition] = end.Offset
		}
	}
	rows := []row{}
	for len(ends) > 0 {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return nil, err
		}
		for _, record := range fetches.Records() {
			if !record.Attrs.IsControl() {
				rows = append(rows, rowOf(record))
			}
			if record.Offset+1 >= ends[record.Partition] {
				delete(ends, record.Partition)
			}
		}
	}
	return rows, nil
}
