// Command proxy stands in front of an S3-compatible store and gives it S3's latency.
//
//	proxy LISTEN_HOST:PORT STORE_HOST:PORT
//
// GET /_requests lists, as JSON, the requests answered since it was last asked.
package main

import (
	"log"
	"net/http"
	"net/http/httputil"
	"os"
	"time"
)

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: proxy LISTEN_HOST:PORT STORE_HOST:PORT")
	}
	var answered journal
	store := &http.Transport{MaxIdleConnsPerHost: 256, DisableCompression: true}
	proxy := &httputil.ReverseProxy{
		// The Host header stays as it is, because the request's signature covers it.
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.Scheme, r.Out.URL.Host = "http", os.Args[2]
		},
		Transport: delayed{store, &answered},
	}
	// No bucket's name has an underscore.
	http.Handle("GET /_requests", &answered)
	http.Handle("/", proxy)
	log.Fatal(http.ListenAndServe(os.Args[1], nil))
}

// delayed holds each response back until its drawn latency has passed, the store's own time
// included, and notes the request in the journal.
type delayed struct {
	store    http.RoundTripper
	answered *journal
}

func (d delayed) RoundTrip(r *http.Request) (*http.Response, error) {
	began := time.Now()
	response, err := d.store.RoundTrip(r)
	operation := operationOf(r)
	time.Sleep(drawLatency(operation) - time.Since(began))
	d.answered.add(entry{operation, kindOf(r), r.ContentLength, time.Since(began).Seconds() * 1e3})
	return response, err
}
