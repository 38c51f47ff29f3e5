// Package hostport reads the addresses that flags, configs and the SDK take. It does not import gRPC.
package hostport

import (
	"fmt"
	"net"
	"strconv"
	"strings"
)

// EveryAddress is the prefix of a name that stands for several servers, such as a headless Kubernetes Service.
const EveryAddress = "dns:///"

// List is one or more HOST:PORT.
type List struct {
	Addresses []string
	// Expand says that the only entry is a name, each of whose IP addresses is a server.
	Expand bool
}

// Several says whether there may be more than one server to choose from.
func (l List) Several() bool { return l.Expand || len(l.Addresses) > 1 }

// Parse reads HOST:PORT, several of them separated by commas, or dns:///HOST:PORT.
func Parse(text string) (List, error) {
	list := List{Addresses: strings.Split(text, ",")}
	for i, address := range list.Addresses {
		address = strings.TrimSpace(address)
		if len(list.Addresses) == 1 {
			address, list.Expand = strings.CutPrefix(address, EveryAddress)
		}
		if err := Check(address); err != nil {
			return List{}, err
		}
		list.Addresses[i] = address
	}
	return list, nil
}

// Check returns an error unless an address is HOST:PORT. The port is a number, or a service's name such as https.
func Check(address string) error {
	host, port, err := net.SplitHostPort(address)
	if err != nil || port == "" || strings.Contains(host, "/") {
		return fmt.Errorf("address %q is not HOST:PORT", address)
	}
	if _, err := strconv.ParseUint(port, 10, 16); err != nil && !isServiceName(port) {
		return fmt.Errorf("address %q: the port must be a number up to 65535", address)
	}
	return nil
}

func isServiceName(port string) bool {
	if strings.Trim(port, "+-0123456789") == "" {
		return false // LookupPort would take it as a number
	}
	_, err := net.LookupPort("tcp", port)
	return err == nil
}
