package sandbox

import (
	"fmt"
	"net"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAFreePortGoesOnlyToWhoNamesIt(t *testing.T) {
	ports, err := FreePorts(50)
	require.NoError(t, err)
	for range 2000 {
		other, err := net.Listen("tcp", "127.0.0.1:0")
		require.NoError(t, err)
		require.NoError(t, other.Close())
		require.NotContains(t, ports, other.Addr().(*net.TCPAddr).Port)
	}
	named, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", ports[0]))
	require.NoError(t, err)
	require.NoError(t, named.Close())
}
