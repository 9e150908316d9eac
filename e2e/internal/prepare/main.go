// Command prepare builds the local cluster. Tests would build it themselves, but
// go test hides their progress, and counts the minutes against their timeout.
package main

import (
	"context"
	"log"

	"github.com/sorsa-gitops/sorsa/e2e/internal/testbed"
)

func main() {
	if err := testbed.Run(context.Background(), func(t testbed.T) { testbed.ClusterBinary(t) }); err != nil {
		log.Fatal(err)
	}
}
