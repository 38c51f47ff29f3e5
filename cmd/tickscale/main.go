// Command tickscale is a cluster autoscaler. One binary holds every service and the operator's tools.
package main

import (
	"os"

	"github.com/tickscale/tickscale/internal/cli"
)

// version is set by the linker in a release.
var version string

func main() { os.Exit(cli.Main(version)) }
