// Command workload is a service for tests.
//
//	workload serve NAME   answers HTTP with NAME
//	workload crash        exits at once
//	workload ask URL      an init step that succeeds, fails or hangs as the URL does
package main

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
)

func main() {
	log.SetFlags(0)
	switch os.Args[1] {
	case "serve":
		http.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, os.Args[2]) })
		http.HandleFunc("/die", func(http.ResponseWriter, *http.Request) { os.Exit(9) })
		log.Fatal(http.ListenAndServe(":"+os.Getenv("ANKKA_HTTP_PORT"), nil))
	case "ask":
		response, err := http.Get(os.Args[2])
		if err != nil {
			log.Fatal(err)
		}
		answer, err := io.ReadAll(response.Body)
		if err != nil || response.StatusCode != http.StatusOK {
			log.Fatalf("%s, with token %s", answer, os.Getenv("TOKEN"))
		}
	default:
		os.Exit(3)
	}
}
