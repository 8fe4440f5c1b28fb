package main

import (
	"encoding/json"
	"log"
	"net/http"
	"path"
	"sync"
)

// entry is one request. Its latency runs to the response's first byte.
type entry struct {
	Operation string  `json:"operation"`
	Kind      string  `json:"kind"`
	BytesSent int64   `json:"bytes_sent"`
	LatencyMs float64 `json:"latency_ms"`
}

// journal keeps entries until they are asked for.
type journal struct {
	mutex   sync.Mutex
	entries []entry
}

func (j *journal) add(e entry) {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	j.entries = append(j.entries, e)
}

func (j *journal) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	j.mutex.Lock()
	taken := append([]entry{}, j.entries...)
	j.entries = nil
	j.mutex.Unlock()
	if err := json.NewEncoder(w).Encode(taken); err != nil {
		log.Print(err)
	}
}

// operationOf is the class under which S3 bills a request: PUT, LIST, GET or DELETE.
func operationOf(r *http.Request) string {
	query := r.URL.Query()
	switch {
	case r.Method == http.MethodDelete || query.Has("delete"):
		return "DELETE"
	case r.Method == http.MethodPut || r.Method == http.MethodPost:
		return "PUT"
	case query.Has("list-type"):
		return "LIST"
	default:
		return "GET"
	}
}

// kindOf is the kind of object that a request's path names: folio, segment or other.
func kindOf(r *http.Request) string {
	switch path.Ext(r.URL.Path) {
	case ".folio":
		return "folio"
	case ".parquet":
		return "segment"
	default:
		return "other"
	}
}
