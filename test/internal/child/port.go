package child

import (
	"context"
	"math/rand/v2"
	"net"
	"strconv"
	"sync"
)

var givenPorts sync.Map

// FreePort returns a loopback port below the ephemeral range, so that
// no outgoing connection takes it while its server is down for a restart.
func FreePort() int {
	for {
		port := 20000 + rand.N(12000)
		if _, given := givenPorts.LoadOrStore(port, true); given {
			continue
		}
		if listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", Address(port)); err == nil {
			listener.Close()
			return port
		}
	}
}

// Address is the port on the loopback interface.
func Address(port int) string { return "127.0.0.1:" + strconv.Itoa(port) }
