// Command sorsa is the control plane and its command line.
package main

import (
	"os"

	"github.com/sorsa-gitops/sorsa/internal/cli"
)

func main() { os.Exit(cli.Main()) }
