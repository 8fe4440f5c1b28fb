package main

import (
	"fmt"
	"reflect"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// A player runs one scenario against one broker.
type player struct {
	// unique is what "@" stands for.
	unique     string
	connection connection
	responses  map[string]kmsg.Response
	pending    map[string]chan outcome
	topicIDs   map[string][16]byte
	barriers   int
}

type outcome struct {
	response kmsg.Response
	err      error
}

// play runs a scenario and returns its transcript.
func play(scenario scenario, address string) string {
	p := &player{
		unique:     fmt.Sprintf("%s-%x", scenario.name, startTime.UnixMicro()),
		connection: connection{address: address},
		responses:  map[string]kmsg.Response{},
		pending:    map[string]chan outcome{},
		topicIDs:   map[string][16]byte{},
	}
	defer p.connection.close()
	// Kafka creates the log of each kind of coordinator when it is first looked for.
	p.send("FindCoordinator:3", "CoordinatorKey=@", "CoordinatorType=0")
	p.send("FindCoordinator:3", "CoordinatorKey=@", "CoordinatorType=1")
	// Some errors carry producer id 0, which must not be one of the scenario's own.
	p.send("InitProducerID:0")

	names := newNormaliser(p.unique)
	var transcript strings.Builder
	for _, step := range scenario.steps {
		result := p.run(step)
		if result.err != nil {
			fmt.Fprintf(&transcript, "%s/%s connection = %v\n", scenario.name, step.name, result.err)
		}
		if result.response == nil {
			continue
		}
		p.responses[step.name] = result.response
		for _, field := range flatten(result.response, names) {
			if !strings.HasPrefix(step.name, "_") || field.isError() {
				fmt.Fprintf(&transcript, "%s/%s %s = %s\n", scenario.name, step.name, field.path, field.value)
			}
		}
	}
	return transcript.String()
}

func (p *player) run(step step) outcome {
	if name, background := strings.CutSuffix(step.name, "&"); background {
		request, result := p.request(step.action, step.words), make(chan outcome, 1)
		p.pending[name] = result
		own := connection{address: p.connection.address}
		go func() {
			defer own.close()
			response, err := own.exchange(request)
			result <- outcome{response, err}
		}()
		return outcome{}
	}
	switch step.action {
	case "await":
		return <-p.pending[step.name]
	case "sleep":
		time.Sleep(must(time.ParseDuration(step.words[0])))
		return outcome{}
	}
	result := p.send(step.action, step.words...)
	p.learnTopicIDs(result.response)
	p.settle(result.response)
	return result
}

func (p *player) learnTopicIDs(response kmsg.Response) {
	if created, ok := response.(*kmsg.CreateTopicsResponse); ok {
		for _, topic := range created.Topics {
			if topic.TopicID != [16]byte{} {
				p.topicIDs[topic.Topic] = topic.TopicID
			}
		}
	}
}

// recall returns a field of a step's response, or an invalid value if there is none.
func (p *player) recall(step, path string) reflect.Value {
	return lookUp(p.responses[step], path)
}
