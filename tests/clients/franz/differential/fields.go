package main

import (
	"log"
	"reflect"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// route returns the field names that lead from a struct type to a script's dotted path, taking
// the shallowest match for each part, or nil if there is none.
func route(from reflect.Type, path string) []string {
	type node struct {
		kind  reflect.Type
		names []string
	}
	name, rest, nested := strings.Cut(path, ".")
	for queue := []node{{from, nil}}; len(queue) > 0; queue = queue[1:] {
		kind, above := queue[0].kind, queue[0].names
		for kind.Kind() == reflect.Pointer || kind.Kind() == reflect.Slice {
			kind = kind.Elem()
		}
		if kind.Kind() != reflect.Struct {
			continue
		}
		for field := range kind.Fields() {
			names := append(above[:len(above):len(above)], field.Name)
			switch {
			case field.Name != name:
				queue = append(queue, node{field.Type, names})
			case nested:
				return append(names, mustRoute(field.Type, rest)...)
			default:
				return names
			}
		}
	}
	return nil
}

func mustRoute(from reflect.Type, path string) []string {
	names := route(from, path)
	if names == nil {
		log.Panicf("%v has no field %s", from, path)
	}
	return names
}

// lookUp returns a response's field, from the first element of each list on the way, or an
// invalid value if the response lacks it.
func lookUp(response kmsg.Response, path string) reflect.Value {
	if response == nil {
		return reflect.Value{}
	}
	value := reflect.ValueOf(response).Elem()
	for _, name := range route(value.Type(), path) {
		if value.Kind() == reflect.Slice && value.Len() > 0 {
			value = value.Index(0)
		}
		if value.Kind() != reflect.Struct {
			return reflect.Value{}
		}
		value = reflect.Indirect(value.FieldByName(name))
	}
	if value.Kind() == reflect.Struct {
		return reflect.Value{}
	}
	return value
}

func isStructList(value reflect.Value) bool {
	return value.Kind() == reflect.Slice && value.Type().Elem().Kind() == reflect.Struct
}
