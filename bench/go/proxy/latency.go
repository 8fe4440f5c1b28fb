package main

import (
	"math"
	"math/rand/v2"
	"time"
)

const (
	putMedian   = 50 * time.Millisecond
	otherMedian = 25 * time.Millisecond

	// p99OverMedian makes a PUT's p99 200 ms.
	p99OverMedian = 4

	// normalP99 is the 99th percentile of the standard normal distribution.
	normalP99 = 2.3263
)

// drawLatency draws from the log-normal distribution of an operation's latency.
func drawLatency(operation string) time.Duration {
	median := otherMedian
	if operation == "PUT" {
		median = putMedian
	}
	return time.Duration(float64(median) * math.Pow(p99OverMedian, rand.NormFloat64()/normalP99))
}
