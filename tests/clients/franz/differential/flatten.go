package main

import (
	"bytes"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// keyFields name a list's elements, in order of preference. Kafka defines the order of few lists,
// so elements are sorted by name; those with none of these fields keep their position.
var keyFields = []string{
	"Partition", "Topic", "TopicID", "Group", "TransactionalID", "MemberID", "ResourceName",
	"Name", "Key", "ApiKey", "NodeID", "RelativeOffset", "FirstOffset", "ProducerID",
}

type field struct{ path, value string }

func (f field) isError() bool {
	return strings.HasSuffix(f.path, "ErrorCode") && f.value != noError
}

type flattener struct {
	response kmsg.Response
	encoded  []byte
	names    *normaliser
	fields   []field
}

// flatten lists the fields that a response has in its version.
func flatten(response kmsg.Response, names *normaliser) []field {
	dropOtherScenarios(response, names.unique)
	f := flattener{response: response, encoded: response.AppendTo(nil), names: names}
	f.walk("", "", reflect.ValueOf(response).Elem())
	return f.fields
}

func dropOtherScenarios(response kmsg.Response, unique string) {
	switch listing := response.(type) {
	case *kmsg.ListGroupsResponse:
		listing.Groups = slices.DeleteFunc(listing.Groups, func(g kmsg.ListGroupsResponseGroup) bool {
			return !strings.HasPrefix(g.Group, unique)
		})
	case *kmsg.ListTransactionsResponse:
		listing.TransactionStates = slices.DeleteFunc(listing.TransactionStates,
			func(t kmsg.ListTransactionsResponseTransactionState) bool {
				return !strings.HasPrefix(t.TransactionalID, unique)
			})
	}
}

func (f *flattener) add(path, value string) {
	f.fields = append(f.fields, field{strings.TrimPrefix(path, "."), value})
}

func (f *flattener) walk(path, name string, value reflect.Value) {
	switch inner := reflect.Indirect(value); {
	case name == "Version" || name == "UnknownTags":
	case inner.Kind() == reflect.Struct:
		for field, child := range inner.Fields() {
			f.walk(path+"."+field.Name, field.Name, child)
		}
	case !f.isInVersion(value):
	case name == "RecordBatches":
		f.batches(path, value.Bytes())
	case isStructList(value) && value.Len() > 0:
		f.list(path, value)
	default:
		f.add(path, f.names.format(name, value))
	}
}

func (f *flattener) list(path string, list reflect.Value) {
	elements := map[string]reflect.Value{}
	var keys []string
	for i := range list.Len() {
		key := f.key(list.Index(i), i)
		for elements[key].IsValid() {
			key += "'"
		}
		elements[key], keys = list.Index(i), append(keys, key)
	}
	slices.Sort(keys)
	for _, key := range keys {
		f.walk(path+"["+key+"]", "", elements[key])
	}
}

func (f *flattener) key(element reflect.Value, position int) string {
	for _, name := range keyFields {
		if value := element.FieldByName(name); reflect.Indirect(value).IsValid() && f.isInVersion(value) {
			return strings.ReplaceAll(strings.Trim(f.names.format(name, value), `"`), " ", "_")
		}
	}
	return fmt.Sprint(position)
}

// isInVersion tells whether changing a field changes the encoding, as kmsg does not say.
func (f *flattener) isInVersion(value reflect.Value) bool {
	saved := reflect.ValueOf(value.Interface())
	defer value.Set(saved)
	switch {
	case value.CanInt():
		value.SetInt(value.Int() ^ 1)
	case value.Kind() == reflect.Bool:
		value.SetBool(!value.Bool())
	case value.Kind() == reflect.String:
		value.SetString(value.String() + "x")
	case value.Kind() == reflect.Slice:
		value.Set(reflect.MakeSlice(value.Type(), value.Len()+1, value.Len()+1))
	case !value.IsZero():
		return true
	case value.Kind() == reflect.Array:
		value.Index(0).SetUint(1)
	case value.Kind() == reflect.Pointer:
		value.Set(reflect.New(value.Type().Elem()))
	}
	return !bytes.Equal(f.response.AppendTo(nil), f.encoded)
}
