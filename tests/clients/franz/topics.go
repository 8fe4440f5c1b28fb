package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

type config struct {
	Name   string  `json:"name"`
	Value  *string `json:"value"`
	Source string  `json:"source"`
}

// administer runs an operation that neither produces nor consumes.
func administer(ctx context.Context, seed kgo.Opt, req request) (any, error) {
	client := connect(seed)
	defer client.Close()
	admin := kadm.NewClient(client)
	switch req.Operation {
	case "createTopic":
		_, err := admin.CreateTopic(ctx, req.Partitions, -1, req.Configs, req.Topic)
		return nil, err
	case "deleteTopic":
		deleted, err := admin.DeleteTopic(ctx, req.Topic)
		return nil, errors.Join(err, deleted.Err)
	case "describeConfigs":
		return describeConfigs(ctx, admin, req.Topic)
	case "listOffset":
		return listOffset(ctx, client, req.Topic, req.Timestamp)
	}
	return nil, fmt.Errorf("unknown operation %q", req.Operation)
}

func describeConfigs(ctx context.Context, admin *kadm.Client, topic string) ([]config, error) {
	described, err := admin.DescribeTopicConfigs(ctx, topic)
	if err != nil {
		return nil, err
	}
	var configs []config
	for _, c := range described[0].Configs {
		configs = append(configs, config{c.Key, c.Value, c.Source.String()})
	}
	return configs, described[0].Err
}

// listOffset sends the request itself, because kadm hides "no such offset" behind the end offset.
func listOffset(ctx context.Context, client *kgo.Client, topic string, timestamp int64) (int64, error) {
	partition := kmsg.NewListOffsetsRequestTopicPartition()
	partition.Timestamp = timestamp
	req := kmsg.NewPtrListOffsetsRequest()
	req.Topics = []kmsg.ListOffsetsRequestTopic{
		{Topic: topic, Partitions: []kmsg.ListOffsetsRequestTopicPartition{partition}},
	}
	resp, err := req.RequestWith(ctx, client)
	if err != nil {
		return 0, err
	}
	answer := resp.Topics[0].Partitions[0]
	return answer.Offset, kerr.ErrorForCode(answer.ErrorCode)
}
