package main

import (
	"fmt"
	"log"
	"reflect"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// defaults holds the values of the fields that a step leaves out, where they are not nullable.
var defaults = map[string]string{
	"Topic": "@", "Group": "@", "TransactionalID": "@", "ResourceName": "@", "ResourceType": "2",
	"NumPartitions": "1", "ReplicationFactor": "1", "Acks": "-1", "ReplicaID": "-1",
	"MaxBytes": "10000000", "PartitionMaxBytes": "10000000", "ProtocolType": "test",
	"TimeoutMillis": "10000", "SessionTimeoutMillis": "30000", "TransactionTimeoutMillis": "60000",
}

// identity names the fields that "^STEP" copies.
var identity = []string{"ProducerID", "ProducerEpoch", "MemberID", "MemberEpoch", "Generation"}

// request builds the request for a step's "API:VERSION" and words.
func (p *player) request(action string, words []string) kmsg.Request {
	api, version, _ := strings.Cut(action, ":")
	for key := range int16(kmsg.MaxKey + 1) {
		if kmsg.NameForKey(key) == api {
			request := kmsg.RequestForKey(key)
			p.fill(reflect.ValueOf(request).Elem(), words)
			request.SetVersion(int16(must(strconv.Atoi(version))))
			return request
		}
	}
	log.Panicf("no API is named %s", api)
	return nil
}

// fill sets a struct's fields from defaults and then from words.
func (p *player) fill(root reflect.Value, words []string) {
	p.setDefaults(root)
	assigned := map[string]bool{}
	for _, word := range words {
		if step, ok := strings.CutPrefix(word, "^"); ok {
			p.copyIdentity(root, step)
		} else if !strings.HasPrefix(word, "until:") {
			path, text, _ := strings.Cut(word, "=")
			p.assign(root, mustRoute(root.Type(), path), text, assigned)
		}
	}
}

func (p *player) copyIdentity(root reflect.Value, step string) {
	for _, name := range identity {
		if field := root.FieldByName(name); field.IsValid() {
			p.set(field, "$"+step+"."+name)
		}
	}
}

// assign sets the field that names leads to, in the last element of each list on the way.
func (p *player) assign(owner reflect.Value, names []string, text string, assigned map[string]bool) {
	place, leaf := "", names[len(names)-1]
	for depth, name := range names[:len(names)-1] {
		owner, place = owner.FieldByName(name), place+name
		if owner.Kind() == reflect.Pointer {
			if owner.IsNil() {
				owner.Set(reflect.New(owner.Type().Elem()))
			}
			owner = owner.Elem()
		} else if owner.Kind() == reflect.Slice {
			repeated := depth == len(names)-2 && assigned[fmt.Sprint(place, owner.Len(), leaf)]
			if owner.Len() == 0 || repeated {
				owner.Set(reflect.Append(owner, reflect.Zero(owner.Type().Elem())))
				p.setDefaults(owner.Index(owner.Len() - 1))
			}
			owner, place = owner.Index(owner.Len()-1), fmt.Sprint(place, owner.Len())
		}
	}
	assigned[place+leaf] = true
	p.setField(owner, leaf, text)
}

func (p *player) setDefaults(owner reflect.Value) {
	if defaulter, ok := owner.Addr().Interface().(interface{ Default() }); ok {
		defaulter.Default()
	}
	for name, text := range defaults {
		if field := owner.FieldByName(name); field.IsValid() && field.Kind() != reflect.Pointer {
			p.setField(owner, name, text)
		}
	}
}

func (p *player) setField(owner reflect.Value, name, text string) {
	field := owner.FieldByName(name)
	if name == "Records" {
		field.SetBytes(p.batches(text))
		return
	}
	p.set(field, text)
	// Where the version decides between a topic's name and its id, a script gives only the name.
	if id := owner.FieldByName("TopicID"); name == "Topic" && id.IsValid() && field.Kind() == reflect.String {
		p.set(id, "id:"+text)
	}
}
