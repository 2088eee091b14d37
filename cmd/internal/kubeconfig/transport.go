package kubeconfig

import (
	"net/http"

	utilnet "k8s.io/apimachinery/pkg/util/net"
)

// readAheadBytes is an eighth of HTTP/2's default, all of which the stream of a long list would fill.
const readAheadBytes = 512 << 10

// limitReadAhead changes client-go's own transport before its first use, since a rest.Config has no setting for this.
func limitReadAhead(next http.RoundTripper) http.RoundTripper {
	switch transport := next.(type) {
	case utilnet.RoundTripperWrapper:
		limitReadAhead(transport.WrappedRoundTripper())
	case *http.Transport:
		if next != http.DefaultTransport && transport.HTTP2 == nil {
			transport.HTTP2 = &http.HTTP2Config{MaxReceiveBufferPerStream: readAheadBytes}
		}
	}
	return next
}
