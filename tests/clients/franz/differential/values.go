package main

import (
	"crypto/md5"
	"reflect"
	"strconv"
	"strings"
	"time"
)

var (
	startTime = time.Now()
	// baseTime is old enough to tell from the broker's clock, and new enough to outlast retention.
	baseTime = startTime.Add(-6 * time.Hour).UnixMilli()
)

// set parses a script's value into a field.
func (p *player) set(field reflect.Value, text string) {
	switch {
	case text == "null":
		field.SetZero()
	case field.Kind() == reflect.Pointer:
		field.Set(reflect.New(field.Type().Elem()))
		p.set(field.Elem(), text)
	case field.Type() == reflect.TypeFor[[]byte]():
		field.SetBytes([]byte(p.expand(text)))
	case field.Kind() == reflect.Slice:
		items := strings.FieldsFunc(text, func(r rune) bool { return r == ',' })
		field.Set(reflect.MakeSlice(field.Type(), len(items), len(items)))
		for i, item := range items {
			p.set(field.Index(i), item)
		}
	case strings.HasPrefix(text, "$"):
		step, path, _ := strings.Cut(text[1:], ".")
		if value := p.recall(step, path); value.IsValid() {
			field.Set(value)
		}
	case field.Kind() == reflect.Array:
		field.Set(reflect.ValueOf(p.topicID(p.expand(strings.TrimPrefix(text, "id:")))))
	case field.Kind() == reflect.String:
		field.SetString(p.expand(text))
	case field.Kind() == reflect.Bool:
		field.SetBool(must(strconv.ParseBool(text)))
	case strings.HasPrefix(text, "T+"):
		field.SetInt(baseTime + must(strconv.ParseInt(text[2:], 10, 64)))
	default:
		field.SetInt(must(strconv.ParseInt(text, 10, 64)))
	}
}

func (p *player) expand(text string) string {
	if count, ok := strings.CutPrefix(text, "x*"); ok {
		return strings.Repeat("x", must(strconv.Atoi(count)))
	}
	return strings.ReplaceAll(text, "@", p.unique)
}

// topicID returns the id of a topic that the scenario created, or else one that no topic has.
func (p *player) topicID(topic string) [16]byte {
	if id, ok := p.topicIDs[topic]; ok {
		return id
	}
	return md5.Sum([]byte(topic))
}
