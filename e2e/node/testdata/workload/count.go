package main

import (
	"fmt"
	"log"
	"net/http"
	"os"
	"strconv"
	"sync"
	"time"
)

// count fails ERRORS_PER_MILLE of its requests, and takes 150ms over SLOW_PER_MILLE of them.
// They are spread evenly, so that a test's outcome does not rest on luck. It serves its counts at /metrics.
func count() {
	errors, _ := strconv.Atoi(os.Getenv("ERRORS_PER_MILLE"))
	slow, _ := strconv.Atoi(os.Getenv("SLOW_PER_MILLE"))
	var mu sync.Mutex
	var requests, failed, quick int
	http.HandleFunc("/healthz", func(http.ResponseWriter, *http.Request) {})
	http.HandleFunc("/{$}", func(w http.ResponseWriter, _ *http.Request) {
		mu.Lock()
		requests++
		fails, lags := requests*errors%1000 < errors, requests*slow%1000 < slow
		if fails {
			failed++
			w.WriteHeader(http.StatusInternalServerError)
		}
		if !lags {
			quick++
		}
		mu.Unlock()
		if lags {
			time.Sleep(150 * time.Millisecond)
		}
	})
	http.HandleFunc("/metrics", func(w http.ResponseWriter, _ *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		w.Header().Set("Content-Type", "text/plain; version=0.0.4")
		fmt.Fprintf(w, "http_requests_total{code=\"200\"} %d\n", requests-failed)
		if failed > 0 { // As with a client library, a series appears with its first request.
			fmt.Fprintf(w, "http_requests_total{code=\"500\"} %d\n", failed)
		}
		fmt.Fprintf(w, "http_request_duration_seconds_bucket{le=\"0.1\"} %d\nhttp_request_duration_seconds_count %d\n", quick, requests)
	})
	log.Fatal(http.ListenAndServe(":9000", nil))
}
