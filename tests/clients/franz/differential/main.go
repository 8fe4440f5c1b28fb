// Differential sends scripted Kafka requests to a broker and prints every field of the responses,
// one "scenario/step field.path = value" line each, in a form that two brokers can be compared by.
//
// Usage: differential HOST:PORT [SCENARIO-REGEX]
//
// Each run uses new names, so one broker serves many. script.go describes the scripts.
package main

import (
	"fmt"
	"log"
	"os"
	"regexp"
)

const concurrentScenarios = 4

func main() {
	log.SetFlags(0)
	if len(os.Args) < 2 || len(os.Args) > 3 {
		log.Fatal("usage: differential HOST:PORT [SCENARIO-REGEX]")
	}
	wanted, err := regexp.Compile(append(os.Args, "")[2])
	if err != nil {
		log.Fatal(err)
	}
	slots := make(chan struct{}, concurrentScenarios)
	var transcripts []chan string
	for _, scenario := range loadScenarios() {
		if !wanted.MatchString(scenario.name) {
			continue
		}
		transcript := make(chan string, 1)
		transcripts = append(transcripts, transcript)
		slots <- struct{}{}
		go func() {
			transcript <- play(scenario, os.Args[1])
			<-slots
		}()
	}
	if transcripts == nil {
		log.Fatalf("no scenario matches %q", wanted)
	}
	for _, transcript := range transcripts {
		fmt.Print(<-transcript)
	}
}
