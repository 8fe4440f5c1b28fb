package main

import (
	"fmt"
	"hash/crc32"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
)

const noError = "NONE"

// numbered gives the kind of each field whose value is a broker's own choice.
var numbered = map[string]string{
	"Host": "host", "Port": "port", "ClusterID": "cluster", "TopicID": "topic", "Dir": "dir",
	"NodeID": "node", "ControllerID": "node", "Leader": "node", "Replicas": "node", "ISR": "node",
	"MemberID": "member", "ProducerID": "producer", "SessionID": "session",
}

// A normaliser prints values so that two correct brokers print the same.
type normaliser struct {
	unique string
	seen   map[string][]any
}

func newNormaliser(unique string) *normaliser {
	return &normaliser{unique, map[string][]any{}}
}

// format prints the value of the field called name.
func (n *normaliser) format(name string, value reflect.Value) string {
	switch {
	case value.Kind() == reflect.Pointer && value.IsNil():
		if name == "ErrorMessage" {
			return "absent"
		}
		return "null"
	case value.Kind() == reflect.Slice && value.Type().Elem().Kind() != reflect.Uint8:
		items := make([]string, value.Len())
		for i := range items {
			items[i] = n.format(name, value.Index(i))
		}
		slices.Sort(items)
		return "[" + strings.Join(items, " ") + "]"
	}
	return n.value(name, reflect.Indirect(value).Interface())
}

func (n *normaliser) value(name string, value any) string {
	text, isText := value.(string)
	if name == "LeaderID" {
		// It names a member in JoinGroup, and a broker elsewhere.
		name = map[bool]string{true: "MemberID", false: "NodeID"}[isText]
	}
	switch name {
	case "ErrorCode", "ConfigErrorCode":
		if known := kerr.TypedErrorForCode(value.(int16)); known != nil {
			return known.Message
		}
		return noError
	case "ErrorMessage":
		return map[bool]string{true: "absent", false: "present"}[text == ""]
	case "Timestamp", "LogAppendTime", "LastTimestamp", "StartTimestamp":
		return timestamp(value.(int64))
	case "TotalBytes", "UsableBytes", "FinalizedFeaturesEpoch":
		if value.(int64) >= 0 {
			return "<known>"
		}
	}
	if value == [16]byte{} {
		return "zero"
	}
	if kind, ok := numbered[name]; ok && !meansNone(kind, value) {
		if !slices.Contains(n.seen[kind], value) {
			n.seen[kind] = append(n.seen[kind], value)
		}
		return fmt.Sprintf("%s#%d", kind, slices.Index(n.seen[kind], value)+1)
	}
	if isText {
		return quote([]byte(strings.ReplaceAll(text, n.unique, "@")))
	}
	if data, ok := value.([]byte); ok {
		return quote(data)
	}
	return fmt.Sprint(value)
}

func meansNone(kind string, value any) bool {
	text := fmt.Sprint(value)
	return text == "" || text == "-1" || text == "0" && (kind == "session" || kind == "port")
}

func timestamp(millis int64) string {
	if sinceBase := millis - baseTime; sinceBase >= 0 && sinceBase < time.Hour.Milliseconds() {
		return fmt.Sprintf("T+%d", sinceBase)
	}
	if time.Since(time.UnixMilli(millis)).Abs() < time.Hour {
		return "<now>"
	}
	return fmt.Sprint(millis)
}

func quote(data []byte) string {
	switch {
	case data == nil:
		return "null"
	case len(data) > 80:
		return fmt.Sprintf("<%d bytes, crc %08x>", len(data), crc32.ChecksumIEEE(data))
	}
	return fmt.Sprintf("%q", data)
}
