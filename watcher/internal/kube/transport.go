package kube

import "net/http"

// answerObserver notes each answer that the API server itself, and no proxy before it, could have given.
type answerObserver struct {
	next     http.RoundTripper
	onAnswer func()
}

func (s answerObserver) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := s.next.RoundTrip(request)
	if err == nil && response.StatusCode < http.StatusInternalServerError {
		s.onAnswer()
	}
	return response, err
}

// WrappedRoundTripper lets client-go reach the transport below, to cancel requests.
func (s answerObserver) WrappedRoundTripper() http.RoundTripper { return s.next }
