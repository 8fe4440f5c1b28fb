// Command franz runs one request with franz-go. drivers/program.py describes the exchange.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"log"
	"os"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

type request struct {
	Operation  string
	Topic      string
	Records    []row
	Codec      string
	OneBatch   bool
	Timestamp  int64
	Partitions int32
	Configs    map[string]*string
}

type failure struct {
	Code    string `json:"code"`
	Message string `json:"message"`
}

type response struct {
	Result   any       `json:"result"`
	Failures []failure `json:"failures"`
}

func main() {
	var req request
	if err := json.NewDecoder(os.Stdin).Decode(&req); err != nil {
		log.Fatal(err)
	}
	ctx, seed := context.Background(), kgo.SeedBrokers(strings.Split(os.Args[1], ",")...)
	var resp response
	switch req.Operation {
	case "produce":
		resp = respond(nil, produce(ctx, seed, req)...)
	case "consume":
		resp = respond(consume(ctx, seed, req.Topic))
	default:
		resp = respond(administer(ctx, seed, req))
	}
	if err := json.NewEncoder(os.Stdout).Encode(resp); err != nil {
		log.Fatal(err)
	}
}

// respond reports Kafka's errors as failures, and exits on any other.
func respond(result any, errs ...error) response {
	resp := response{Result: result}
	for _, err := range errs {
		var refusal *kerr.Error
		if errors.As(err, &refusal) {
			resp.Failures = append(resp.Failures, failure{refusal.Message, err.Error()})
		} else if err != nil {
			log.Fatal(err)
		}
	}
	return resp
}

func connect(opts ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(opts...)
	if err != nil {
		log.Fatal(err)
	}
	return client
}
