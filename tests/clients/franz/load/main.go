// Command load produces with franz-go until SIGTERM. drivers/load.py describes its argument,
// records and output.
package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

type plan struct {
	Seeds      []string
	Topic      string
	Name       string
	Partitions int32
	Sizes      []int
	IntervalMs int
	TimeoutMs  int
}

func main() {
	var p plan
	if err := json.Unmarshal([]byte(os.Args[1]), &p); err != nil {
		log.Fatal(err)
	}
	// franz-go waits for a Produce response as long as the two timeouts together.
	half := time.Duration(p.TimeoutMs) * time.Millisecond / 2
	client, err := kgo.NewClient(
		kgo.SeedBrokers(p.Seeds...),
		kgo.ProduceRequestTimeout(half),
		kgo.RequestTimeoutOverhead(half),
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerBatchCompression(kgo.NoCompression()),
		kgo.MaxBufferedBytes(32<<20),
		kgo.StopProducerOnDataLossDetected(),
		kgo.WithLogger(kgo.BasicLogger(os.Stderr, kgo.LogLevelWarn, nil)),
	)
	if err != nil {
		log.Fatal(err)
	}
	running, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	for round := 0; running.Err() == nil; round++ {
		send(client, p, round)
		time.Sleep(time.Duration(p.IntervalMs) * time.Millisecond)
	}
	if err := client.Flush(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func send(client *kgo.Client, p plan, round int) {
	key := fmt.Appendf(nil, "%s-%d", p.Name, round)
	value := bytes.Repeat(key, p.Sizes[round%len(p.Sizes)]/len(key))
	for partition := range p.Partitions {
		sentMs := time.Now().UnixMilli()
		record := &kgo.Record{Topic: p.Topic, Partition: partition, Key: key, Value: value}
		client.Produce(context.Background(), record, func(r *kgo.Record, err error) {
			if err != nil {
				log.Fatal(err)
			}
			fmt.Println(partition, r.Offset, round, sentMs, time.Now().UnixMilli())
		})
	}
}
