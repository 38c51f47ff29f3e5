//go:build e2e

// Package launcher runs Ray's own providers and its updater through the adapter, over real sshd.
// Nothing here reaches a cloud: the SDKs talk to moto and to a stub, with made-up credentials.
package launcher

import (
	"fmt"
	"os"
	"os/exec"
	"testing"
)

// gateway is the test's own address on the hosts' network.
const gateway = "10.88.0.1"

// network makes every address of the made-up clouds the test's own. The suite has its own mounts, like its own network.
const network = `
mount -t tmpfs -o mode=755 none /run
mkdir /run/sshd
ssh-keygen -q -t ed25519 -N '' -f /run/key
ssh-keygen -q -t ed25519 -N '' -f /run/hostkey
ip link add br0 type bridge
ip addr add ` + gateway + `/24 dev br0
ip link set br0 up
ip route add local 10.77.0.0/16 dev lo
ip route add unreachable 10.99.0.1
ip route add local 172.31.0.0/16 dev lo
`

func TestMain(m *testing.M) {
	if os.Getenv("TICKSCALE_E2E_ROOT") == "" {
		fmt.Println("run this suite with test/e2e/run.sh, which gives it namespaces of its own")
		os.Exit(1)
	}
	for name, value := range map[string]string{
		"AWS_EC2_METADATA_DISABLED": "true", "AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "test", "AWS_SESSION_TOKEN": "",
		"AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull, "NO_GCE_CHECK": "true",
		"NO_PROXY": "*", "no_proxy": "*", "PYTHONDONTWRITEBYTECODE": "1", "RAY_USAGE_STATS_ENABLED": "0",
	} {
		if err := os.Setenv(name, value); err != nil {
			panic(err)
		}
	}
	if output, err := exec.Command("sh", "-ec", network).CombinedOutput(); err != nil {
		fmt.Printf("cannot make the network: %v\n%s", err, output)
		os.Exit(1)
	}
	os.Exit(m.Run())
}
