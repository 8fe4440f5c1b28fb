// Command producer sends each line of its input as a record with franz-go, as `kcat -P` does with
// librdkafka. It exits 0 once every record is acknowledged.
package main

import (
	"bufio"
	"bytes"
	"context"
	"flag"
	"log"
	"os"

	"github.com/twmb/franz-go/pkg/kgo"
)

func main() {
	seed := flag.String("b", "", "a broker's HOST:PORT")
	topic := flag.String("t", "", "the topic")
	buffered := flag.Int("MaxBufferedRecords", 0, "in place of franz-go's default")
	linger := flag.Duration("ProducerLinger", 0, "in place of franz-go's default")
	flag.Parse()

	options := []kgo.Opt{kgo.SeedBrokers(*seed), kgo.DefaultProduceTopic(*topic)}
	if *buffered > 0 {
		options = append(options, kgo.MaxBufferedRecords(*buffered))
	}
	if *linger > 0 {
		options = append(options, kgo.ProducerLinger(*linger))
	}
	client, err := kgo.NewClient(options...)
	exitOn(err)

	ctx := context.Background()
	lines := bufio.NewScanner(bufio.NewReaderSize(os.Stdin, 1<<16))
	for lines.Scan() {
		record := kgo.SliceRecord(bytes.Clone(lines.Bytes()))
		client.Produce(ctx, record, func(_ *kgo.Record, err error) { exitOn(err) })
	}
	exitOn(lines.Err())
	exitOn(client.Flush(ctx))
}

func exitOn(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
