// Command workload is a service for tests.
//
//	workload serve NAME   answers HTTP with NAME, and gRPC health checks, on ports 9000 and 9090
//	workload count        answers HTTP on port 9000, badly at the rates that its variables give, and counts that
//	workload crash        exits at once
//	workload ask URL      an init step that succeeds, fails or hangs as the URL does
package main

import (
	"cmp"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"os/exec"
	"sync/atomic"
)

func main() {
	log.SetFlags(0)
	switch os.Args[1] {
	case "serve":
		serve(os.Args[2])
	case "count":
		count()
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

func serve(name string) {
	var sick atomic.Bool
	http.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, name) })
	http.HandleFunc("/die", func(http.ResponseWriter, *http.Request) { os.Exit(9) })
	http.HandleFunc("/sicken", func(http.ResponseWriter, *http.Request) { sick.Store(true) })
	http.HandleFunc("/env/{name}", func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, os.Getenv(r.PathValue("name"))) })
	http.Handle("/etc/", http.FileServer(http.Dir("/")))
	http.HandleFunc("/sql", runSQL)

	grpc := &http.Server{Addr: ":9090", Handler: healthCheck(&sick), Protocols: new(http.Protocols)}
	grpc.Protocols.SetUnencryptedHTTP2(true)
	go func() { log.Fatal(grpc.ListenAndServe()) }()
	log.Fatal(http.ListenAndServe(":9000", nil))
}

// healthCheck answers every call as grpc.health.v1.Health/Check does.
func healthCheck(sick *atomic.Bool) http.HandlerFunc {
	const serving, notServing = 1, 2
	return func(w http.ResponseWriter, r *http.Request) {
		status := byte(serving)
		if sick.Load() {
			status = notServing
		}
		_, _ = io.Copy(io.Discard, r.Body)
		w.Header().Set("Content-Type", "application/grpc")
		w.Header().Set("Trailer", "Grpc-Status")
		// A message that is not compressed and has two bytes: field 1, and its value.
		_, _ = w.Write([]byte{0, 0, 0, 0, 2, 1 << 3, status})
		w.Header().Set("Grpc-Status", "0")
	}
}

// runSQL answers with the output of a statement, in the service's database unless the request names another.
func runSQL(w http.ResponseWriter, r *http.Request) {
	psql := exec.Command("psql", "--quiet", "--tuples-only", "--no-align", "--command="+r.FormValue("statement"))
	psql.Env = []string{
		"PGHOST=" + os.Getenv("ANKKA_DB_HOST"),
		"PGPORT=" + os.Getenv("ANKKA_DB_PORT"),
		"PGUSER=" + os.Getenv("ANKKA_DB_USER"),
		"PGPASSWORD=" + os.Getenv("ANKKA_DB_PASSWORD"),
		"PGDATABASE=" + cmp.Or(r.FormValue("database"), os.Getenv("ANKKA_DB_NAME")),
		"PGCONNECT_TIMEOUT=5",
		"PATH=/bin",
	}
	psql.Stdout, psql.Stderr = w, w
	if err := psql.Run(); err != nil {
		fmt.Fprint(w, err)
	}
}
