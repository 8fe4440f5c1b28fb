package main

import (
	"embed"
	"io/fs"
	"log"
	"slices"
	"strings"
)

// A script holds scenarios, each a line "== NAME" and then one step a line:
//
//	STEP API:VERSION WORD...   sends a request and records the response
//	STEP& API:VERSION WORD...  sends it on a new connection, and goes on
//	STEP await                 records the response to STEP&
//	STEP sleep DURATION        lets a timer of the broker's run out
//
// A step whose name starts with "_" is set-up: only its errors are recorded. The words are:
//
//	Field=VALUE        sets the shallowest kmsg field of that name; A.B looks for B under A.
//	                   Setting a field again starts a new element of the list that holds it.
//	^STEP              takes the producer's or member's identity from that step's response
//	until:Field=VALUE  repeats the request until the response has that value
//
// In a value, "@" is the scenario's unique name, "$STEP.Field" comes from a response, "id:TOPIC"
// is a topic's id, "T+N" is N ms after baseTime, "x*N" is N times "x", "null" is null, and commas
// separate a list. Records= takes a batchSpec. Fields left out take their value from defaults.
//
//go:embed scripts/*.txt
var scripts embed.FS

type scenario struct {
	name  string
	steps []step
}

type step struct {
	name, action string
	words        []string
}

// loadScenarios parses every script.
func loadScenarios() []scenario {
	var scenarios []scenario
	for _, file := range must(fs.Glob(scripts, "scripts/*.txt")) {
		for line := range strings.Lines(string(must(scripts.ReadFile(file)))) {
			words := strings.Fields(line)
			switch {
			case len(words) == 0 || words[0] == "#":
			case words[0] == "==":
				scenarios = append(scenarios, scenario{name: words[1]})
			default:
				last := &scenarios[len(scenarios)-1]
				if slices.ContainsFunc(last.steps, func(s step) bool { return s.name == words[0] }) {
					log.Fatalf("%s has two steps named %s", last.name, words[0])
				}
				last.steps = append(last.steps, step{words[0], words[1], words[2:]})
			}
		}
	}
	return scenarios
}

// must stops the program on an error that only a faulty script can cause.
func must[T any](value T, err error) T {
	if err != nil {
		log.Panic(err)
	}
	return value
}
