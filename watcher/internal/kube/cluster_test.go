package kube

import (
	"net/http"
	"testing"

	"k8s.io/client-go/rest"
)

// The caller's other clients may be using it.
func TestConnectingLeavesTheCallersTransportAlone(t *testing.T) {
	transport := &http.Transport{}
	if _, err := Connect(&rest.Config{Host: "https://cluster.invalid", Transport: transport}, func() {}); err != nil {
		t.Fatal(err)
	}
	if transport.HTTP2 != nil {
		t.Errorf("its HTTP/2 settings became %+v", transport.HTTP2)
	}
}
