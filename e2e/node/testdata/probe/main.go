// Command probe runs in a pod, and answers with what it can reach from there.
package main

import (
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"strings"
)

func main() {
	const account = "/var/run/secrets/kubernetes.io/serviceaccount/"
	os.Setenv("SSL_CERT_FILE", account+"ca.crt")
	token, err := os.ReadFile(account + "token")
	if err != nil {
		log.Fatal(err)
	}
	apiServer := "https://" + net.JoinHostPort(os.Getenv("KUBERNETES_SERVICE_HOST"), os.Getenv("KUBERNETES_SERVICE_PORT"))

	http.Handle("/", http.FileServer(http.Dir("/data")))
	http.Handle("/api", relay(apiServer+"/api", "Bearer "+strings.TrimSpace(string(token))))
	http.Handle("/git", relay(os.Getenv("GIT_URL")+"/info/refs?service=git-upload-pack", ""))
	log.Print("listening")
	log.Fatal(http.ListenAndServe(":8080", nil))
}

func relay(url, authorization string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		request, _ := http.NewRequest(http.MethodGet, url, nil)
		request.Header.Set("Authorization", authorization)
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadGateway)
			return
		}
		defer response.Body.Close()
		w.WriteHeader(response.StatusCode)
		_, _ = io.Copy(w, response.Body)
	}
}
