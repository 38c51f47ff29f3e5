package raytest

import (
	"cmp"
	"go/version"
	"os"
	"testing"

	"github.com/tickscale/tickscale/test/internal/harness"
)

// Version is a release of Ray, such as "2.39". The suite's install.sh must name each but the newest to this folder's.
// The empty one is that of the variable TICKSCALE_E2E_RAY, or else the newest.
type Version string

// The ends of the range that is tested.
const (
	Oldest Version = "2.39"
	Newest Version = "2.54"
)

// WithLibraries is the newest release with what Serve, Data and Tune need. The suite `libraries` installs it.
const WithLibraries Version = "libraries"

func (v Version) String() string {
	return cmp.Or(string(v), os.Getenv("TICKSCALE_E2E_RAY"), string(Newest))
}

// Before says whether this release is older than the other.
func (v Version) Before(other Version) bool {
	return version.Compare("go"+v.String(), "go"+other.String()) < 0
}

// Tool returns the path of one of this release's programs, such as ray or python.
func (v Version) Tool(t testing.TB, name string) string {
	t.Helper()
	if v.String() == string(Newest) {
		return harness.Tool(t, "ray", name)
	}
	return harness.Tool(t, "ray-"+v.String(), name)
}
