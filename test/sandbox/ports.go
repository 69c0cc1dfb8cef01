package sandbox

import (
	"errors"
	"net"
)

// FreePorts returns n different loopback ports that nothing listens on. For a minute, Linux gives them to nobody who asks
// for any free port, such as the sandbox of another package.
func FreePorts(n int) ([]int, error) {
	ports := make([]int, n)
	for i := range ports {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer listener.Close()
		if err := reserve(listener); err != nil {
			return nil, err
		}
		ports[i] = listener.Addr().(*net.TCPAddr).Port
	}
	return ports, nil
}

// reserve leaves a connection to the port in TIME_WAIT, by closing the listener's end first.
func reserve(listener net.Listener) error {
	client, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		return err
	}
	server, err := listener.Accept()
	if err == nil {
		err = server.Close()
	}
	return errors.Join(err, client.Close())
}
