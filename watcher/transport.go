package watcher

import (
	"net/http"

	utilnet "k8s.io/apimachinery/pkg/util/net"
)

// readAheadBytes is an eighth of HTTP/2's default, all of which the stream of a long list would fill.
const readAheadBytes = 512 << 10

// limitReadAhead changes client-go's own transport before its first use. A rest.Config has no setting for this.
func limitReadAhead(next http.RoundTripper) {
	switch transport := next.(type) {
	case utilnet.RoundTripperWrapper:
		limitReadAhead(transport.WrappedRoundTripper())
	case *http.Transport:
		if next != http.DefaultTransport && transport.HTTP2 == nil {
			transport.HTTP2 = &http.HTTP2Config{MaxReceiveBufferPerStream: readAheadBytes}
		}
	}
}

// answerSpy notes each answer that the API server itself, and no proxy before it, could have given.
type answerSpy struct {
	next     http.RoundTripper
	onAnswer func()
}

func (s answerSpy) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := s.next.RoundTrip(request)
	if err == nil && response.StatusCode < http.StatusInternalServerError {
		s.onAnswer()
	}
	return response, err
}

// WrappedRoundTripper lets client-go reach the transport below, to cancel requests.
func (s answerSpy) WrappedRoundTripper() http.RoundTripper { return s.next }
