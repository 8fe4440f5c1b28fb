package main

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	readyTimeout = 20 * time.Second
	untilTimeout = 5 * time.Second
	pollInterval = 20 * time.Millisecond
)

// notReady holds the errors that only say that a coordinator or a partition is still starting.
var notReady = []string{
	kerr.CoordinatorLoadInProgress.Message,
	kerr.CoordinatorNotAvailable.Message,
	kerr.NotCoordinator.Message,
	kerr.NotLeaderForPartition.Message,
	kerr.ConcurrentTransactions.Message,
}

// send sends a request, and again while the broker is not ready or an "until:" does not hold.
// When time runs out it returns the last response.
func (p *player) send(action string, words ...string) outcome {
	request := p.request(action, words)
	for start := time.Now(); ; time.Sleep(pollInterval) {
		response, err := p.connection.exchange(request)
		if response == nil {
			return outcome{err: err}
		}
		starting := slices.ContainsFunc(flatten(response, newNormaliser(p.unique)), func(f field) bool {
			return f.isError() && slices.Contains(notReady, f.value)
		})
		waited := time.Since(start)
		if (!starting || waited > readyTimeout) && (holds(response, words) || waited > untilTimeout) {
			return outcome{response: response}
		}
	}
}

func holds(response kmsg.Response, words []string) bool {
	for _, word := range words {
		if condition, ok := strings.CutPrefix(word, "until:"); ok {
			path, wanted, _ := strings.Cut(condition, "=")
			if fmt.Sprint(lookUp(response, path)) != wanted {
				return false
			}
		}
	}
	return true
}

// settle waits for a change of topics or configs to take effect. Kafka's controller answers before
// its broker has applied the change; changes apply in order, so a newer topic shows that it has.
func (p *player) settle(response kmsg.Response) {
	switch response.(type) {
	case *kmsg.CreateTopicsResponse, *kmsg.DeleteTopicsResponse, *kmsg.CreatePartitionsResponse,
		*kmsg.AlterConfigsResponse, *kmsg.IncrementalAlterConfigsResponse:
		p.barriers++
		topic := fmt.Sprintf("barrier-%d-@", p.barriers)
		p.send("CreateTopics:7", "Topic="+topic)
		p.send("ListOffsets:7", "Topic="+topic, "Timestamp=-1", "until:ErrorCode=0")
		p.send("DeleteTopics:5", "TopicNames="+topic)
	}
}
